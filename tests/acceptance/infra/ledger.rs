use assert_cmd::prelude::*;

use super::*;

#[test]
fn up_leaves_a_cluster_with_an_engine_for_the_shell_and_down_removes_it() {
    let sandbox = Sandbox::default();
    let script = r#"eval "$("$0" up)" && "$("$0" tools kubectl)" get rootsyncs --all-namespaces"#;
    let shell = sandbox.command("sh").args(["-c", script]).arg(kubesync_tests::kubesync_program()).assert();
    assert_says(&printed(&shell.success()), &["No resources found"]);
    let daemons = Daemons::of(&sandbox);
    assert_eq!(daemons.running(), 4);

    assert_says(&printed(&kubesync(&sandbox, "up").assert().code(2)), &["dev already exists"]);
    kubesync(&sandbox, "sweep").assert().success().stdout("");
    assert_says(
        &printed(&kubesync(&sandbox, "ls").assert().success()),
        &["dev ", "kept ", "local cluster, builtin engine"],
    );

    kubesync(&sandbox, "down").assert().success();
    assert_eq!((daemons.running(), files_in(&sandbox.path("ledger"))), (0, vec![]));
    assert_says(&printed(&kubesync(&sandbox, "down").assert().code(2)), &["nothing is called dev"]);
}

#[test]
fn a_killed_run_takes_its_processes_along_and_sweep_removes_the_rest_but_spares_a_live_run() {
    let sandbox = with_scenarios(&[("hangs", &[HANG])]);
    let killed = Background::start(&mut kubesync(&sandbox, "run e2e")).until("passed", "set-up");
    let (daemons, name) = (Daemons::of(&sandbox), sandbox.entries()[0].record.name.clone());
    let _live = Background::start(&mut kubesync(&sandbox, "run e2e --artifacts other")).until("passed", "set-up");

    drop(killed);
    daemons.await_exit();
    assert_eq!(junit(&sandbox, "artifacts/junit_local-builtin.xml"), ["set-up passed", "completion failed"]);
    assert_says(&printed(&kubesync(&sandbox, "ls").assert()), &["abandoned", "in use by process"]);
    assert_says(&printed(&kubesync(&sandbox, "doctor").assert().success()), &["run `kubesync sweep`"]);
    kubesync(&sandbox, "sweep --dry-run").assert().success().stdout(format!("would remove {name}\n"));
    kubesync(&sandbox, "sweep").assert().success().stdout(format!("removed {name}\n"));
    let [live] = &sandbox.entries()[..] else { panic!("the live run's entry should be left") };
    assert!(!live.stopped_parts().unwrap().contains(&"kube-apiserver".to_owned()));
}

#[rstest::rstest]
#[case::from_the_start("8m", "it needs 64 MiB")]
#[case::during_a_scenario("200m", "broken      fills")]
#[cfg_attr(not(has = "namespaces"), ignore = "needs user namespaces, IPv6 and ip")]
fn a_full_disk_is_named_and_blamed_on_no_scenario(#[case] size: &str, #[case] words: &str) {
    let fill = r#"
  - script: cat /dev/zero > "$KUBESYNC_STATE/filler" || true"#;
    let sandbox = with_scenarios(&[("fills", &[fill, HANG])]);
    let script = r#"mkdir ledger && mount -t tmpfs -o "size=$1" tmpfs ledger && "$0" run e2e; code=$?
        rm -f ledger/filler; ls -A ledger > left; exit $code"#;
    let mut inside = sandbox.command("unshare");
    inside.args(["--user", "--map-root-user", "--mount", "sh", "-c", script]);
    let run = inside.arg(kubesync_tests::kubesync_program()).arg(size).assert().code(3);
    assert_says(&printed(&run), &[words, "the disk that holds", "MiB free"]);
    assert_eq!(sandbox.read("left"), "");
}
