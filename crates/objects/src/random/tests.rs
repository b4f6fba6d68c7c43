use rstest::rstest;
use serde_json::json;

use super::*;

fn config_map(texts: &[String]) -> Object {
    let data: serde_json::Map<_, _> =
        texts.iter().enumerate().map(|(key, text)| (key.to_string(), json!(text))).collect();
    json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "a" }, "data": data }).try_into().unwrap()
}

/// Renders the new texts as often as it takes. Gives the texts that result, and how many are fresh.
fn upgrade(old: &[String], new: impl Fn() -> Vec<String>) -> (Vec<String>, usize) {
    let (mut first, second) = ([config_map(&new())], [config_map(&new())]);
    let (mut randomness, earlier) = (Randomness::between(&first, &second), [(0, config_map(old))].into());
    for _ in 0..MORE_SAMPLES {
        if randomness.is_in_doubt(&earlier) {
            randomness.add_sample(&first, &[config_map(&new())]);
        }
    }
    let settled = randomness.settle(&mut first, &earlier);
    let texts = first[0].json()["data"].as_object().unwrap().values().map(|it| it.as_str().unwrap().to_owned());
    (texts.collect(), settled.fresh.len())
}

fn fill(templates: &[&str], password: &str) -> Vec<String> {
    templates.iter().map(|template| template.replace("PW", password)).collect()
}

#[rstest]
#[case(&["PW"], &["PW"])]
#[case(&["db://app:PW@old:5432"], &["db://app:PW@new"])]
#[case(&["db://ann:PW@host:5432"], &["db://bob:PW@host:5432"])]
#[case(&["a: 1\nb: 2\nword: PW\n"], &["a: 1\nword: PW\nc: 3\n"])]
#[case(&["PW", "old"], &["PW", "it is new and has PW in it"])]
#[case(&["PW", "onePW"], &["PW", "twoPW"])]
fn a_password_stays_and_the_text_around_it_changes(#[case] old: &[&str], #[case] new: &[&str]) {
    for seed in 0..200 {
        fastrand::seed(seed);
        let password = || std::iter::repeat_with(fastrand::alphanumeric).take(12).collect::<String>();
        let kept = password();
        assert_eq!(upgrade(&fill(old, &kept), || fill(new, &password())), (fill(new, &kept), 0), "seed {seed}");
    }
}

#[test]
fn random_punctuation_stays_too() {
    for seed in 0..500 {
        fastrand::seed(seed);
        let password = || vec![std::iter::repeat_with(|| fastrand::char(' '..='~')).take(24).collect::<String>()];
        let kept = password();
        assert_eq!(upgrade(&kept, password), (kept, 0), "seed {seed}");
    }
}

#[test]
fn a_certificate_and_its_key_stay_until_it_is_for_other_names() {
    let pair = |host: &str| {
        let issued = rcgen::generate_simple_self_signed([host.to_owned()]).unwrap();
        vec![STANDARD.encode(issued.cert.pem()), issued.signing_key.serialize_pem()]
    };
    let old = pair("a.example");
    assert_eq!(upgrade(&old, || pair("a.example")), (old.clone(), 0));
    assert_eq!(upgrade(&pair("10.0.0.1"), || pair("10.0.0.2")).1, 2);
    let (renewed, fresh) = upgrade(&old, || pair("b.example"));
    assert!(renewed[0] != old[0] && renewed[1] != old[1] && fresh == 2);
}

#[test]
fn a_hash_stays_only_with_the_random_password_that_it_is_of() {
    let login = |password: &str| {
        let hash = bcrypt::hash_with_result(password, 4).unwrap().format_for_version(bcrypt::Version::TwoA);
        format!("admin:{hash}")
    };
    let made_up = || {
        let password: String = std::iter::repeat_with(fastrand::alphanumeric).take(12).collect();
        vec![login(&password), password]
    };
    let old = made_up();
    assert_eq!(upgrade(&old, made_up), (old, 0));
    let (changed, _) = upgrade(&[login("old")], || vec![login("new")]);
    assert!(bcrypt::verify("new", changed[0].strip_prefix("admin:").unwrap()).unwrap());
}

fn password(length: usize) -> String {
    std::iter::repeat_with(fastrand::alphanumeric).take(length).collect()
}

#[test]
fn a_change_beside_a_password_is_not_lost_in_base64() {
    fastrand::seed(0);
    let login = |user: &str, password: &str| vec![password.to_owned(), STANDARD.encode(format!("{user}:{password}"))];
    let kept = password(17);
    assert_eq!(upgrade(&login("ann", &kept), || login("bob", &password(17))), (login("bob", &kept), 0));
}

#[rstest]
#[case::length("", 8, "", 20)]
#[case::start("one", 16, "two", 16)]
fn a_text_that_the_chart_cannot_give_any_more_is_renewed(
    #[case] old_start: &str,
    #[case] old_length: usize,
    #[case] start: &str,
    #[case] length: usize,
) {
    fastrand::seed(0);
    let (texts, fresh) =
        upgrade(&[format!("{old_start}{}", password(old_length))], || vec![format!("{start}{}", password(length))]);
    assert_eq!((texts[0].strip_prefix(start).map(str::len), fresh), (Some(length), 1));
}

#[rstest]
#[case("v1PW", "v2PW")]
#[case("PW1", "PW2")]
#[case("a-PW", "b-PW")]
#[case("db://app:user1PW@host:5432", "db://app:user2PW@host:5432")]
#[case("db://app:PWa@host:5432", "db://app:PWb@host:5432")]
fn one_changed_character_that_touches_a_password_is_not_lost(#[case] old: &str, #[case] new: &str) {
    let (start, end) = new.split_once("PW").unwrap();
    for seed in 0..200 {
        fastrand::seed(seed);
        let (texts, _) = upgrade(&fill(&[old], &password(16)), || fill(&[new], &password(16)));
        assert!(texts[0].starts_with(start) && texts[0].ends_with(end), "seed {seed}: {texts:?}");
    }
}

#[test]
fn random_bytes_stay_although_base64_often_ends_alike() {
    for seed in 0..500 {
        fastrand::seed(seed);
        let key = || vec![STANDARD.encode(fastrand::u128(..).to_le_bytes())];
        let kept = key();
        assert_eq!(upgrade(&kept, key), (kept, 0), "seed {seed}");
    }
}
