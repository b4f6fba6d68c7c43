use std::sync::Arc;

use serde_json::json;

use super::{
    Service,
    calls::{
        apply_resource_change, plan_resource_change, stop_provider, upgrade_resource_state, validate_resource_config,
    },
    json, messages as wire, msgpack,
    service::decode,
};
use crate::{
    Attr, Block, Call, Catalog, Codec, Diagnostic, Dynamic, Number, Parsed, Provider, Resource, Result, Type, Value,
};

fn random(rng: &mut fastrand::Rng, depth: u8) -> (Type, Value) {
    let members = |rng: &mut fastrand::Rng| (0..rng.usize(..4)).map(|_| random(rng, depth - 1)).collect::<Vec<_>>();
    let (ty, value) = match rng.u8(..if depth == 0 { 5 } else { 9 }) {
        0 => (Type::Bool, Value::Bool(rng.bool())),
        1 => (Type::String, Value::String((0..rng.usize(..40)).map(|_| rng.char(..)).collect())),
        2 => (Type::Number, rng.i64(..).into()),
        3 => (Type::Number, Value::Number(Number::Float(rng.f64()))),
        4 => (Type::Number, Value::Number(Number::Decimal(format!("{}.1", rng.u128(..))))),
        5 => {
            let (types, values) = members(rng).into_iter().unzip();
            (Type::Tuple(types), Value::List(values))
        }
        6 => {
            let named =
                members(rng).into_iter().zip('a'..).map(|((ty, it), name)| ((name.into(), ty), (name.into(), it)));
            let (types, values) = named.unzip();
            (Type::Object(types), Value::Map(values))
        }
        7 => {
            let (ty, value) = random(rng, depth - 1);
            (Type::Set(ty.into()), Value::List(vec![value; rng.usize(..3)]))
        }
        _ => {
            let (ty, value) = random(rng, depth - 1);
            (Type::Dynamic, Dynamic { ty, value }.encode())
        }
    };
    (ty, [Value::Null, Value::Unknown].into_iter().nth(rng.usize(..12)).unwrap_or(value))
}

#[test]
fn any_value_survives_the_wire() {
    for seed in 0..2000 {
        let (ty, value) = random(&mut fastrand::Rng::with_seed(seed), 4);
        assert_eq!(msgpack::decode(&msgpack::encode(&value, &ty).unwrap(), &ty), Ok(value), "seed {seed}");
    }
}

#[test]
fn a_refined_unknown_is_an_unknown() {
    assert_eq!(msgpack::decode(&[0xc7, 3, 12, 0x81, 1, 0xc2], &Type::String), Ok(Value::Unknown));
    assert_eq!(msgpack::encode(&Value::Unknown, &Type::String), Ok(vec![0xd4, 0, 0]));
}

#[test]
fn a_deep_value_keeps_its_type() {
    let value = Dynamic::from(&(0..60).fold(json!(1), |inner, _| json!({ "a": inner }))).encode();
    assert_eq!(msgpack::decode(&msgpack::encode(&value, &Type::Dynamic).unwrap(), &Type::Dynamic), Ok(value));
}

#[test]
fn a_number_in_the_state_keeps_its_digits() {
    let read = json::decode(br#"{"value": 18446744073709551617, "type": "number"}"#, &Type::Dynamic).unwrap();
    assert_eq!(read.plain(), &Value::Number(Number::Decimal("18446744073709551617".into())));
}

struct Toys;

impl Provider for Toys {
    type Config = Wheel;

    fn configure(_: Wheel) -> Result<Self> {
        Ok(Self)
    }

    fn catalog() -> Catalog<Self> {
        Catalog::default().resource::<Toy>()
    }
}

#[derive(Block, Clone, Debug, Default, PartialEq)]
struct Wheel {
    size: Attr<Parsed<u8>>,
}

#[derive(Block, Clone, Debug, Default, PartialEq)]
struct Toy {
    #[tf(replace)]
    name: Attr<String>,
    #[tf(default = "red")]
    colour: Attr<String>,
    #[tf(write_only)]
    password: Attr<String>,
    #[tf(computed)]
    serial: Attr<i64>,
    #[tf(block)]
    wheels: Attr<Vec<Wheel>>,
}

impl Resource for Toy {
    type Provider = Toys;
    const NAME: &str = "toy";
    const VERSION: i64 = 2;

    async fn create(&mut self, call: &mut Call<Toys>) -> Result<()> {
        assert_ne!(self.name.text(), Some("panic"), "no such toy");
        if self.name.text() == Some("slow") {
            call.stop().cancelled().await;
            return Err(Diagnostic::error("Stopped", ""));
        }
        self.serial = Attr::Known(self.password.text().unwrap_or_default().len().try_into().unwrap());
        call.set_private(&"made")
    }

    async fn read(self, _: &mut Call<Toys>) -> Result<Option<Self>> {
        Ok(Some(self))
    }

    async fn update(&mut self, _: &Self, call: &mut Call<Toys>) -> Result<()> {
        call.set_private(&format!("{} and broken", call.private::<String>()?))?;
        Err(Diagnostic::error("Broken", ""))
    }

    async fn delete(&self, _: &mut Call<Toys>) -> Result<()> {
        Ok(())
    }

    fn upgrade(_: i64, mut state: serde_json::Value) -> Result<serde_json::Value> {
        state["name"] = state["title"].take();
        Ok(state)
    }
}

fn service() -> Arc<Service<Toys>> {
    Service::new().into()
}

#[expect(clippy::unnecessary_wraps, reason = "messages hold options")]
fn sent(json: &serde_json::Value) -> Option<wire::DynamicValue> {
    Some(wire::DynamicValue { msgpack: Vec::new(), json: json.to_string().into() })
}

fn received(value: Option<wire::DynamicValue>) -> serde_json::Value {
    decode(value, &Toy::schema()).unwrap().to_json(&json!("?"))
}

fn proposal(prior: &serde_json::Value, config: &serde_json::Value) -> plan_resource_change::Request {
    let (type_name, prior_state, proposed_new_state, config) = ("toy".into(), sent(prior), sent(config), sent(config));
    plan_resource_change::Request { type_name, prior_state, proposed_new_state, config, ..Default::default() }
}

fn change(prior: &serde_json::Value, config: &serde_json::Value) -> apply_resource_change::Request {
    let (type_name, prior_state, planned_state, config) = ("toy".into(), sent(prior), sent(config), sent(config));
    apply_resource_change::Request { type_name, prior_state, planned_state, config, ..Default::default() }
}

#[tokio::test]
async fn a_create_has_defaults_and_unknowns_and_returns_no_write_only_value() {
    let config = json!({ "password": "hunter2" });
    let request = change(&json!(null), &config);
    let planned = service().plan(proposal(&json!(null), &config)).await.planned_state;
    assert_eq!(received(planned.clone()), json!({ "colour": "red", "serial": "?", "wheels": [] }));
    let applied = service().apply(apply_resource_change::Request { planned_state: planned, ..request }).await;
    assert_eq!(received(applied.new_state), json!({ "colour": "red", "serial": 7, "wheels": [] }));
    assert_eq!(applied.private, br#""made""#);
}

#[tokio::test]
async fn only_a_marked_attribute_forces_a_replacement() {
    let replaced = async |config| service().plan(proposal(&json!({ "name": "a" }), &config)).await.requires_replace;
    assert_eq!(replaced(json!({ "name": "a", "colour": "blue" })).await, []);
    assert_eq!(replaced(json!({ "name": "b" })).await, [vec!["name".into()].into()]);
}

#[tokio::test]
async fn a_failed_update_keeps_the_prior_state_and_its_notes() {
    let request = change(&json!({ "colour": "red" }), &json!({ "colour": "blue" }));
    let reply =
        service().apply(apply_resource_change::Request { planned_private: br#""made""#.into(), ..request }).await;
    assert_eq!(
        (received(reply.new_state), reply.private),
        (json!({ "colour": "red" }), br#""made and broken""#.into())
    );
}

#[tokio::test]
async fn a_panic_is_a_diagnostic_and_leaves_no_state() {
    let reply = service().apply(change(&json!(null), &json!({ "name": "panic" }))).await;
    assert!(reply.diagnostics[0].detail.contains("no such toy"));
    assert_eq!(received(reply.new_state), json!(null));
}

#[tokio::test]
async fn stopping_ends_a_running_call() {
    let service = service();
    let slow = Arc::clone(&service).apply(change(&json!(null), &json!({ "name": "slow" })));
    let (reply, _) = tokio::join!(slow, service.stop(stop_provider::Request {}));
    assert_eq!(reply.diagnostics[0].summary, "Stopped");
}

#[tokio::test]
async fn diagnostics_point_at_the_attribute() {
    let faulty = async |config| {
        let request = validate_resource_config::Request {
            type_name: "toy".into(),
            config: sent(&config),
            client_capabilities: None,
        };
        service().validate_resource(request).await.diagnostics.remove(0).attribute.unwrap()
    };
    let nested = vec!["wheels".into(), crate::Step::Index(1), "size".into()];
    assert_eq!(faulty(json!({ "wheels": [{ "size": "1" }, { "size": "huge" }] })).await, nested.into());
    assert_eq!(faulty(json!({ "password": "on an old CLI" })).await, vec!["password".into()].into());
}

#[tokio::test]
async fn old_state_is_upgraded_and_newer_state_is_refused() {
    let upgrade = async |version| {
        let raw_state = Some(wire::RawState { json: br#"{"title": "a", "gone": 1}"#.into() });
        service().upgrade(upgrade_resource_state::Request { type_name: "toy".into(), version, raw_state }).await
    };
    assert_eq!(received(upgrade(1).await.upgraded_state), json!({ "name": "a", "wheels": [] }));
    assert_eq!(upgrade(3).await.diagnostics[0].summary, "The state is from a newer provider");
}
