<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="kubesync" tests="5" skipped="1" failures="1" errors="0" time="11.372">
    <testsuite name="kubesync-local-builtin" tests="5" skipped="1" errors="0" failures="1" time="11.372">
        <testcase name="is-skipped" classname="kubesync.scenario" time="0.000">
            <skipped message="needs pods, which the local cluster does not run; use --cluster kind"/>
        </testcase>
        <testcase name="set-up" classname="kubesync.testbed" time="5.218"/>
        <testcase name="fails" classname="kubesync.scenario" time="4.461">
            <failure message="expect ConfigMap default/b: data.colour: wanted &quot;green&quot;, found &quot;blue&quot; (gave up after 1s)" type="scenario">scenarios/fails.yaml:4: expect ConfigMap default/b: data.colour: wanted &quot;green&quot;, found &quot;blue&quot; (gave up after 1s)
syncs:
  RootSync config-management-system/root-sync: synced at commit 5532681ac07dea42a59b111f3a51b2cf08a386b1
the engine&apos;s last lines:
  2026-12-25T22:32:20.006944Z  INFO sync{RootSync config-management-system/root-sync}: starting a reconciler for generation 1
  2026-12-25T22:32:20.068870Z  INFO sync{RootSync config-management-system/root-sync}: syncing commit 5532681ac07dea42a59b111f3a51b2cf08a386b1
  2026-12-25T22:32:20.203356Z  INFO sync{RootSync config-management-system/root-sync}: synced commit 5532681ac07dea42a59b111f3a51b2cf08a386b1</failure>
            <system-out>ok        2.6s  prepare
ok       0.07s  apply ConfigMap default/b
FAILED    1.0s  expect ConfigMap default/b
ok       0.73s  clean up
</system-out>
        </testcase>
        <testcase name="passes" classname="kubesync.scenario" time="1.563">
            <system-out>ok       0.50s  prepare
ok       0.05s  commit to root: +a.yaml
ok       0.34s  synced RootSync config-management-system/root-sync
ok       0.66s  clean up
</system-out>
        </testcase>
        <testcase name="teardown" classname="kubesync.testbed" time="0.099"/>
    </testsuite>
</testsuites>
