//! The life of a resource in terms of values, and Terraform's rules for it. No wire types reach this far.

use std::{marker::PhantomData, sync::OnceLock};

use futures::future::BoxFuture;

use crate::{Block, Call, Codec, DataSource, Diagnostic, Discoverable, Resource, Result, Schema, Value};

/// A resource's values as Terraform gives them. Null stands for a resource that does not exist.
pub(crate) struct Change {
    pub prior: Value,
    /// Proposed in a plan, planned in an apply.
    pub next: Value,
    pub config: Value,
}

pub(crate) trait Described: Send + Sync {
    fn schema(&self) -> &Schema;
}

/// A [`Resource`] without its type.
pub(crate) trait AnyResource<P>: Described {
    fn version(&self) -> i64;
    fn validate(&self, config: Value) -> Result<Vec<Diagnostic>>;
    fn upgrade(&self, version: i64, state: serde_json::Value) -> Result<serde_json::Value>;
    fn import(&self, id: &str, call: &mut Call<P>) -> Result<Value>;
    fn move_from(&self, source: &str, state: serde_json::Value, call: &mut Call<P>) -> Result<Value>;
    fn read<'a>(&'a self, state: Value, call: &'a mut Call<P>) -> BoxFuture<'a, Result<Value>>;
    fn plan<'a>(&'a self, change: Change, call: &'a mut Call<P>) -> BoxFuture<'a, Result<Value>>;
    fn apply<'a>(&'a self, change: Change, call: &'a mut Call<P>) -> BoxFuture<'a, Result<Value>>;
}

/// A [`Discoverable`] without its type.
pub(crate) trait AnyDiscoverable<P>: Send + Sync {
    fn identity_schema(&self) -> Schema;
    fn query_schema(&self) -> Schema;
    fn identity(&self, state: Value) -> Result<Value>;
    fn import_identity(&self, identity: Value) -> Result<Value>;
    fn validate_query(&self, config: Value) -> Result<()>;
    fn list<'a>(&'a self, config: Value, call: &'a mut Call<P>) -> BoxFuture<'a, Result<Vec<(String, Value)>>>;
}

/// A [`DataSource`] without its type.
pub(crate) trait AnyDataSource<P>: Described {
    fn validate(&self, config: Value) -> Result<()>;
    fn read<'a>(&'a self, config: Value, call: &'a mut Call<P>) -> BoxFuture<'a, Result<Value>>;
}

/// Terraform starts several processes for one command, so a schema is built only when it is needed.
pub(crate) struct Erased<T>(OnceLock<Schema>, PhantomData<fn() -> T>);

impl<T: Block> Described for Erased<T> {
    fn schema(&self) -> &Schema {
        self.0.get_or_init(T::schema)
    }
}

impl<T: Block> Erased<T> {
    pub fn new() -> Self {
        Self(OnceLock::new(), PhantomData)
    }

    fn with_defaults(&self, mut value: Value) -> Value {
        self.schema().each_attribute(&mut value, &Value::Null, |attribute, value, _| {
            if let Some(default) = attribute.default.as_ref().filter(|_| value.is_null()) {
                value.clone_from(default);
            }
        });
        value
    }

    /// A resource sees the write-only values, which only the configuration has.
    fn with_write_only(&self, mut value: Value, config: &Value) -> Result<T> {
        self.schema().each_attribute(&mut value, config, |attribute, value, configured| {
            if attribute.write_only {
                value.clone_from(configured);
            }
        });
        T::decode(value)
    }
}

impl<R: Resource> AnyResource<R::Provider> for Erased<R> {
    fn version(&self) -> i64 {
        R::VERSION
    }

    fn validate(&self, config: Value) -> Result<Vec<Diagnostic>> {
        Ok(R::decode(self.with_defaults(config))?.validate())
    }

    fn upgrade(&self, version: i64, state: serde_json::Value) -> Result<serde_json::Value> {
        if version > R::VERSION {
            let detail =
                format!("{} has state of version {version}, and this provider reads up to {}.", R::NAME, R::VERSION);
            return Err(Diagnostic::error("The state is from a newer provider", detail).and("Upgrade the provider."));
        }
        R::upgrade(version, state)
    }

    fn import(&self, id: &str, call: &mut Call<R::Provider>) -> Result<Value> {
        Ok(self.with_defaults(R::import(id, call)?.encode()))
    }

    fn move_from(&self, source: &str, state: serde_json::Value, call: &mut Call<R::Provider>) -> Result<Value> {
        Ok(self.with_defaults(R::move_from(source, state, call)?.encode()))
    }

    fn read<'a>(&'a self, state: Value, call: &'a mut Call<R::Provider>) -> BoxFuture<'a, Result<Value>> {
        Box::pin(async move {
            let Some(state) = existing::<R>(state)? else { return Ok(Value::Null) };
            Ok(state.read(call).await?.map_or(Value::Null, |state| self.with_defaults(state.encode())))
        })
    }

    fn plan<'a>(&'a self, change: Change, call: &'a mut Call<R::Provider>) -> BoxFuture<'a, Result<Value>> {
        Box::pin(async move {
            let (schema, Change { prior, next: mut planned, config }) = (self.schema(), change);
            if planned.is_null() {
                if let Some(prior) = existing::<R>(prior)? {
                    prior.plan_destroy(call).await?;
                }
                return Ok(Value::Null);
            }
            schema.each_attribute(&mut planned, &config, |attribute, value, configured| match &attribute.default {
                _ if !attribute.computed || !configured.is_null() => {}
                Some(default) => value.clone_from(default),
                None if prior.is_null() => *value = Value::Unknown,
                None => {}
            });
            schema.seal(&mut planned);
            call.configured = schema.paths(|name, it| it.computed && !config.field(name).is_null());
            call.changed = !equal(&planned, &prior);
            if !prior.is_null() {
                call.replace = schema.paths(|name, it| it.replace && !equal(planned.field(name), prior.field(name)));
            }

            let mut resource = self.with_write_only(planned.clone(), &config)?;
            resource.plan(existing(prior)?.as_ref(), call).await?;
            let mut computed = resource.encode();
            schema.each_attribute(&mut computed, &config, |_, value, configured| {
                if !configured.is_null() {
                    value.clone_from(configured);
                }
            });
            schema.each_attribute(&mut planned, &computed, |attribute, value, computed| {
                if attribute.computed {
                    value.clone_from(computed);
                }
            });
            Ok(planned)
        })
    }

    fn apply<'a>(&'a self, change: Change, call: &'a mut Call<R::Provider>) -> BoxFuture<'a, Result<Value>> {
        Box::pin(async move {
            let Change { prior, next: mut state, config } = change;
            let prior = existing::<R>(prior)?;
            if state.is_null() {
                if let Some(prior) = prior {
                    prior.delete(call).await?;
                }
                return Ok(Value::Null);
            }
            let mut resource = self.with_write_only(state.clone(), &config)?;
            match &prior {
                Some(prior) => resource.update(prior, call).await?,
                None => resource.create(call).await?,
            }
            self.schema().each_attribute(&mut state, &resource.encode(), |_, value, result| {
                if !value.is_known() {
                    *value = if result.is_known() { result.clone() } else { Value::Null };
                }
            });
            Ok(state)
        })
    }
}

impl<R: Discoverable> AnyDiscoverable<R::Provider> for Erased<R> {
    fn identity_schema(&self) -> Schema {
        R::Identity::schema()
    }

    fn query_schema(&self) -> Schema {
        R::Query::schema()
    }

    fn identity(&self, state: Value) -> Result<Value> {
        R::decode(state)?.identity().map(Codec::encode)
    }

    fn import_identity(&self, identity: Value) -> Result<Value> {
        Ok(self.with_defaults(R::from_identity(R::Identity::decode(identity)?)?.encode()))
    }

    fn validate_query(&self, config: Value) -> Result<()> {
        query::<R>(config).map(drop)
    }

    fn list<'a>(
        &'a self,
        config: Value,
        call: &'a mut Call<R::Provider>,
    ) -> BoxFuture<'a, Result<Vec<(String, Value)>>> {
        Box::pin(async move {
            let found = R::list(query::<R>(config)?, call).await?;
            Ok(found.into_iter().map(|(name, resource)| (name, self.with_defaults(resource.encode()))).collect())
        })
    }
}

/// A `list` block need not have a `config`.
fn query<R: Discoverable>(config: Value) -> Result<R::Query> {
    R::Query::decode(if config.is_null() { Value::Map(crate::Fields::new()) } else { config })
}

impl<D: DataSource> AnyDataSource<D::Provider> for Erased<D> {
    fn validate(&self, config: Value) -> Result<()> {
        D::decode(config).map(drop)
    }

    fn read<'a>(&'a self, config: Value, call: &'a mut Call<D::Provider>) -> BoxFuture<'a, Result<Value>> {
        Box::pin(async move {
            let mut source = D::decode(self.with_defaults(config))?;
            source.read(call).await?;
            Ok(source.encode())
        })
    }
}

fn existing<R: Resource>(state: Value) -> Result<Option<R>> {
    if state.is_null() { Ok(None) } else { R::decode(state).map(Some) }
}

/// As Terraform compares: all nulls are equal, and an unknown is equal to nothing.
fn equal(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Map(fields), Value::Map(others)) => {
            fields.len() == others.len()
                && fields.iter().all(|(name, it)| others.get(name).is_some_and(|other| equal(it, other)))
        }
        _ => (left.is_null() && right.is_null()) || (left == right && left.is_known()),
    }
}
