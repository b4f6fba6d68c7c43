//! Judges an object's status. Each test says what is still missing.

use serde_json::Value;

use crate::Object;

fn conditions(object: &Object) -> impl Iterator<Item = &Value> {
    object.json()["status"]["conditions"].as_array().into_iter().flatten()
}

fn condition<'a>(object: &'a Object, kind: &str) -> Option<&'a Value> {
    conditions(object).find(|condition| condition["type"] == kind)
}

/// Whether a status or a condition describes an older spec.
fn is_outdated(object: &Object, status: &Value) -> bool {
    let generations = status["observedGeneration"].as_i64().zip(object.json()["metadata"]["generation"].as_i64());
    generations.is_some_and(|(observed, current)| observed < current)
}

/// The condition has that status, for the current spec.
pub fn has_condition(object: &Object, kind: &str, wanted: &str) -> Result<(), String> {
    let found = condition(object, kind).ok_or_else(|| format!("it has no condition {kind}"))?;
    if is_outdated(object, found) || is_outdated(object, &object.json()["status"]) {
        return Err(format!("condition {kind} is about an earlier generation"));
    }
    match found["status"].as_str().unwrap_or_default() {
        status if status.eq_ignore_ascii_case(wanted) => Ok(()),
        status => {
            let message = found["message"].as_str().map(|message| format!(": {message}")).unwrap_or_default();
            Err(format!("condition {kind} is {status}, not {wanted}{message}"))
        }
    }
}

/// Whether [`rolled_out`] knows the kind.
pub fn has_rollout(object: &Object) -> bool {
    object.group() == "apps" && ["Deployment", "StatefulSet", "DaemonSet"].contains(&object.kind())
}

/// All pods of a Deployment, StatefulSet or DaemonSet run the current spec and are available.
pub fn rolled_out(object: &Object) -> Result<(), String> {
    let (spec, status) = (&object.json()["spec"], &object.json()["status"]);
    if status["observedGeneration"].is_null() || is_outdated(object, status) {
        return Err("its controller has not seen the latest spec".to_owned());
    }
    let count = |field: &str| status[field].as_i64().unwrap_or(0);
    let (wanted, updated, available, all) = match object.kind() {
        "DaemonSet" => {
            let wanted = count("desiredNumberScheduled");
            (wanted, count("updatedNumberScheduled"), count("numberAvailable"), wanted)
        }
        _ => (
            spec["replicas"].as_i64().unwrap_or(1),
            count("updatedReplicas"),
            count("availableReplicas"),
            count("replicas"),
        ),
    };
    let strategy = &spec["updateStrategy"];
    let held_back = if strategy["type"] == "OnDelete" {
        wanted
    } else {
        strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0)
    };
    if updated < wanted - held_back {
        Err(format!("{updated} of {wanted} pods are updated"))
    } else if all > wanted {
        Err(format!("{} old pods are still there", all - wanted))
    } else if available < wanted {
        Err(format!("{available} of {wanted} pods are available"))
    } else {
        Ok(())
    }
}

/// The object is ready for those that depend on it. One that has no status is ready once it exists.
pub fn ready(object: &Object) -> Result<(), String> {
    if object.is_terminating() {
        return Err("it is being deleted".to_owned());
    }
    match (object.group(), object.kind()) {
        _ if has_rollout(object) => rolled_out(object),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => has_condition(object, "Established", "True"),
        ("apiregistration.k8s.io", "APIService") => has_condition(object, "Available", "True"),
        ("batch", "Job") => has_condition(object, "Complete", "True"),
        ("", "Pod") if object.json()["status"]["phase"] == "Succeeded" => Ok(()),
        ("", "Pod") => has_condition(object, "Ready", "True"),
        _ if is_outdated(object, &object.json()["status"]) => {
            Err("its status is about an earlier generation".to_owned())
        }
        _ => [("Ready", "True"), ("Reconciling", "False"), ("Stalled", "False")]
            .into_iter()
            .filter(|(kind, _)| condition(object, kind).is_some())
            .try_for_each(|(kind, wanted)| has_condition(object, kind, wanted)),
    }
}

/// What holds up a deletion.
pub fn why_still_there(object: &Object) -> String {
    let finalizers: Vec<_> = object.finalizers().collect();
    let mut reasons = Vec::new();
    if !finalizers.is_empty() {
        reasons.push(format!("finalizers hold it: {}", finalizers.join(", ")));
    }
    if object.is("", "Namespace") {
        let blocking = conditions(object).filter(|condition| condition["status"] == "True");
        reasons.extend(blocking.filter_map(|condition| condition["message"].as_str().map(str::to_owned)));
    }
    if reasons.is_empty() { "it still exists".to_owned() } else { reasons.join("; ") }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("Deployment", "{}", "{}", Err("its controller has not seen the latest spec"))]
    #[case("Deployment", "{}", "{observedGeneration: 2, replicas: 1}", Err("0 of 1 pods are updated"))]
    #[case(
        "Deployment",
        "{}",
        "{observedGeneration: 2, replicas: 2, updatedReplicas: 1}",
        Err("1 old pods are still there")
    )]
    #[case(
        "Deployment",
        "{}",
        "{observedGeneration: 2, replicas: 1, updatedReplicas: 1}",
        Err("0 of 1 pods are available")
    )]
    #[case("Deployment", "{replicas: 0}", "{observedGeneration: 2}", Ok(()))]
    #[case("DaemonSet", "{}", "{observedGeneration: 2, desiredNumberScheduled: 2}", Err("0 of 2 pods are updated"))]
    #[case(
        "StatefulSet",
        "{replicas: 2, updateStrategy: {rollingUpdate: {partition: 1}}}",
        "{observedGeneration: 2, replicas: 2, updatedReplicas: 1, availableReplicas: 2}",
        Ok(())
    )]
    #[case("Anvil", "{}", "{}", Ok(()))]
    #[case(
        "Anvil",
        "{}",
        "{conditions: [{type: Ready, status: 'False', message: cold}]}",
        Err("condition Ready is False, not True: cold")
    )]
    #[case(
        "Anvil",
        "{}",
        "{conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}",
        Err("condition Ready is about an earlier generation")
    )]
    fn readiness_says_what_is_missing(
        #[case] kind: &str,
        #[case] spec: &str,
        #[case] status: &str,
        #[case] verdict: Result<(), &str>,
    ) {
        let text = format!(
            "{{apiVersion: apps/v1, kind: {kind}, metadata: {{name: a, generation: 2}}, spec: {spec}, status: {status}}}"
        );
        assert_eq!(ready(&crate::yaml::objects(&text).unwrap()[0].content), verdict.map_err(str::to_owned));
    }
}
