version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
    - wastedassign
  settings:
    misspell:
      ignore-rules: [cancelled]
    errcheck:
      # What goes to a terminal has nowhere else to report its failure.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    # The layers of docs/dev/architecture.md. Each package has a rule, which denies the whole module
    # and then allows what it may import. Tests may import more.
    depguard:
      rules:
        # No source may import a package that is not named here. The anchors serve the rules below.
        packages:
          <<: &layer
            list-mode: lax
            deny: [&module {pkg: github.com/etcdbench/etcdbench, desc: see the layers in docs/dev/architecture.md}]
          files: ["!$test"]
          allow:
            - &checker github.com/etcdbench/etcdbench/checker$
            - &faults github.com/etcdbench/etcdbench/faults$
            - &history github.com/etcdbench/etcdbench/history$
            - &audit github.com/etcdbench/etcdbench/internal/audit$
            - &boltfile github.com/etcdbench/etcdbench/internal/boltfile$
            - &cli github.com/etcdbench/etcdbench/internal/cli$
            - &cluster github.com/etcdbench/etcdbench/internal/cluster$
            - &crashlog github.com/etcdbench/etcdbench/internal/cluster/crashlog$
            - &external github.com/etcdbench/etcdbench/internal/cluster/external$
            - &guard github.com/etcdbench/etcdbench/internal/cluster/guard$
            - &kind github.com/etcdbench/etcdbench/internal/cluster/kind$
            - &agent github.com/etcdbench/etcdbench/internal/cluster/kind/agent$
            - &engine github.com/etcdbench/etcdbench/internal/cluster/kind/engine$
            - &nodeshell github.com/etcdbench/etcdbench/internal/cluster/kind/nodeshell$
            - &provision github.com/etcdbench/etcdbench/internal/cluster/kind/provision$
            - &local github.com/etcdbench/etcdbench/internal/cluster/local$
            - &damage github.com/etcdbench/etcdbench/internal/cluster/local/damage$
            - &datadir github.com/etcdbench/etcdbench/internal/cluster/local/datadir$
            - &dbfile github.com/etcdbench/etcdbench/internal/cluster/local/dbfile$
            - &etcdbin github.com/etcdbench/etcdbench/internal/cluster/local/etcdbin$
            - &kubeapiserver github.com/etcdbench/etcdbench/internal/cluster/local/kubeapiserver$
            - &port github.com/etcdbench/etcdbench/internal/cluster/local/port$
            - &process github.com/etcdbench/etcdbench/internal/cluster/local/process$
            - &proxy github.com/etcdbench/etcdbench/internal/cluster/local/proxy$
            - &tcp github.com/etcdbench/etcdbench/internal/cluster/local/proxy/tcp$
            - &security github.com/etcdbench/etcdbench/internal/cluster/local/security$
            - &space github.com/etcdbench/etcdbench/internal/cluster/local/space$
            - &supervisor github.com/etcdbench/etcdbench/internal/cluster/local/supervisor$
            - &pki github.com/etcdbench/etcdbench/internal/cluster/pki$
            - &procfs github.com/etcdbench/etcdbench/internal/cluster/procfs$
            - &tuning github.com/etcdbench/etcdbench/internal/cluster/tuning$
            - &volume github.com/etcdbench/etcdbench/internal/cluster/volume$
            - &control github.com/etcdbench/etcdbench/internal/control$
            - &dump github.com/etcdbench/etcdbench/internal/dump$
            - &etcdconfig github.com/etcdbench/etcdbench/internal/etcdconfig$
            - &etcdlog github.com/etcdbench/etcdbench/internal/etcdlog$
            - &experiment github.com/etcdbench/etcdbench/internal/experiment$
            - &capacity github.com/etcdbench/etcdbench/internal/experiment/capacity$
            - &compare github.com/etcdbench/etcdbench/internal/experiment/compare$
            - &diskcheck github.com/etcdbench/etcdbench/internal/experiment/diskcheck$
            - &size github.com/etcdbench/etcdbench/internal/experiment/size$
            - &sweep github.com/etcdbench/etcdbench/internal/experiment/sweep$
            - &gate github.com/etcdbench/etcdbench/internal/gate$
            - &hunt github.com/etcdbench/etcdbench/internal/hunt$
            - &explore github.com/etcdbench/etcdbench/internal/hunt/explore$
            - &draw github.com/etcdbench/etcdbench/internal/hunt/explore/draw$
            - &shrink github.com/etcdbench/etcdbench/internal/hunt/shrink$
            - &importer github.com/etcdbench/etcdbench/internal/importer$
            - &inject github.com/etcdbench/etcdbench/internal/inject$
            - &inspect github.com/etcdbench/etcdbench/internal/inspect$
            - &diff github.com/etcdbench/etcdbench/internal/inspect/diff$
            - &growth github.com/etcdbench/etcdbench/internal/inspect/growth$
            - &page github.com/etcdbench/etcdbench/internal/inspect/page$
            - &judge github.com/etcdbench/etcdbench/internal/judge$
            - &live github.com/etcdbench/etcdbench/internal/live$
            - &load github.com/etcdbench/etcdbench/internal/load$
            - &apiserver github.com/etcdbench/etcdbench/internal/load/apiserver$
            - &etcdclient github.com/etcdbench/etcdbench/internal/load/etcdclient$
            - &kubeclient github.com/etcdbench/etcdbench/internal/load/kubeclient$
            - &pace github.com/etcdbench/etcdbench/internal/load/pace$
            - &plan github.com/etcdbench/etcdbench/internal/load/plan$
            - &watch github.com/etcdbench/etcdbench/internal/load/watch$
            - &writeplan github.com/etcdbench/etcdbench/internal/load/writeplan$
            - &monitor github.com/etcdbench/etcdbench/internal/monitor$
            - &postmortem github.com/etcdbench/etcdbench/internal/postmortem$
            - &profile github.com/etcdbench/etcdbench/internal/profile$
            - &progress github.com/etcdbench/etcdbench/internal/progress$
            - &prom github.com/etcdbench/etcdbench/internal/prom$
            - &quantile github.com/etcdbench/etcdbench/internal/quantile$
            - &report github.com/etcdbench/etcdbench/internal/report$
            - &resultdir github.com/etcdbench/etcdbench/internal/resultdir$
            - &run github.com/etcdbench/etcdbench/internal/run$
            - &child github.com/etcdbench/etcdbench/internal/run/child$
            - &series github.com/etcdbench/etcdbench/internal/series$
            - &shards github.com/etcdbench/etcdbench/internal/shards$
            - &sleep github.com/etcdbench/etcdbench/internal/sleep$
            - &target github.com/etcdbench/etcdbench/internal/target$
            - &testutil github.com/etcdbench/etcdbench/internal/testutil$
            - &textfile github.com/etcdbench/etcdbench/internal/textfile$
            - &twin github.com/etcdbench/etcdbench/internal/twin$
            - &volumetype github.com/etcdbench/etcdbench/internal/volumetype$
            - &words github.com/etcdbench/etcdbench/internal/words$
            - &yamltree github.com/etcdbench/etcdbench/internal/yamltree$
            - &kind-configs github.com/etcdbench/etcdbench/kind-configs$
            - &results github.com/etcdbench/etcdbench/results$
            - &diagnose github.com/etcdbench/etcdbench/results/internal/diagnose$
            - &effects github.com/etcdbench/etcdbench/results/internal/effects$
            - &forecast github.com/etcdbench/etcdbench/results/internal/forecast$
            - &metrics github.com/etcdbench/etcdbench/results/internal/metrics$
            - &timeline github.com/etcdbench/etcdbench/results/internal/timeline$
            - &traffic github.com/etcdbench/etcdbench/results/internal/traffic$
            - &render github.com/etcdbench/etcdbench/results/render$
            - &scenarios github.com/etcdbench/etcdbench/scenarios$
            - &units github.com/etcdbench/etcdbench/units$
            - &workload github.com/etcdbench/etcdbench/workload$
            - &apimix github.com/etcdbench/etcdbench/workload/internal/apimix$
        flags:
          files: ["!**/internal/cli/*.go"]
          deny: [{pkg: github.com/spf13, desc: only internal/cli knows of flags}]
        checker:
          list-mode: lax
          files: ["**/checker/*.go", "!$test"]
          allow: [*faults, *history, *units, *words]
          deny:
            - *module
            - {pkg: go.etcd.io, desc: the checker has no etcd client}
            - {pkg: os, desc: the checker does no I/O}
            - {pkg: net, desc: the checker does no I/O}
        simulation: {<<: *layer, files: ["**/checker/internal/simulation/*.go", "!$test"],
          allow: [*history, *sleep, *units, *words]}
        etcdbench: {<<: *layer, files: ["**/cmd/etcdbench/*.go", "!$test"],
          allow: [*cli]}
        faults: {<<: *layer, files: ["**/faults/*.go", "!$test"],
          allow: [*control, *history, *inject, *sleep, *units, *volumetype, *words]}
        history: {<<: *layer, files: ["**/history/*.go", "!$test"]}
        audit: {<<: *layer, files: ["**/internal/audit/*.go", "!$test"],
          allow: [*profile, *textfile, *units, *words]}
        boltfile: {<<: *layer, files: ["**/internal/boltfile/*.go", "!$test"],
          allow: [*sleep, *units, *words]}
        cli: {<<: *layer, files: ["**/internal/cli/*.go", "!$test"],
          allow: [*agent, *capacity, *checker, *child, *cluster, *compare, *control, *datadir, *diff, *diskcheck,
            *draw, *dump, *etcdbin, *experiment, *explore, *external, *guard, *history, *hunt, *importer, *inspect,
            *judge, *live, *monitor, *postmortem, *profile, *progress, *prom, *render, *report, *resultdir, *results,
            *run, *scenarios, *series, *shards, *shrink, *size, *sleep, *sweep, *target, *units, *words, *workload]}
        cluster: {<<: *layer, files: ["**/internal/cluster/*.go", "!$test"],
          allow: [*control, *faults, *guard, *history, *scenarios, *sleep, *units, *words]}
        crashlog: {<<: *layer, files: ["**/internal/cluster/crashlog/*.go", "!$test"],
          allow: [*sleep, *units, *words]}
        external: {<<: *layer, files: ["**/internal/cluster/external/*.go", "!$test"],
          allow: [*cluster, *control, *gate, *guard, *history, *sleep, *units, *words]}
        guard: {<<: *layer, files: ["**/internal/cluster/guard/*.go", "!$test"],
          allow: [*history, *sleep, *units, *words]}
        kind: {<<: *layer, files: ["**/internal/cluster/kind/*.go", "!$test"],
          allow: [*agent, *cluster, *control, *crashlog, *engine, *external, *faults, *gate, *guard, *history,
            *nodeshell, *pki, *progress, *provision, *scenarios, *sleep, *tuning, *units, *words, *workload]}
        agent: {<<: *layer, files: ["**/internal/cluster/kind/agent/*.go", "!$test"],
          allow: [*control, *engine, *history, *sleep, *units, *volume, *words]}
        engine: {<<: *layer, files: ["**/internal/cluster/kind/engine/*.go", "!$test"],
          allow: [*sleep, *units, *words]}
        nodeshell: {<<: *layer, files: ["**/internal/cluster/kind/nodeshell/*.go", "!$test"],
          allow: [*engine, *sleep, *units, *words]}
        provision: {<<: *layer, files: ["**/internal/cluster/kind/provision/*.go", "!$test"],
          allow: [*crashlog, *engine, *kind-configs, *progress, *scenarios, *sleep, *tuning, *units, *words]}
        local: {<<: *layer, files: ["**/internal/cluster/local/*.go", "!$test"],
          allow: [*cluster, *control, *damage, *datadir, *dbfile, *etcdbin, *faults, *history, *pki, *port, *process,
            *procfs, *progress, *proxy, *scenarios, *security, *sleep, *supervisor, *tuning, *units, *volume, *words]}
        damage: {<<: *layer, files: ["**/internal/cluster/local/damage/*.go", "!$test"],
          allow: [*control, *sleep, *units, *words]}
        datadir: {<<: *layer, files: ["**/internal/cluster/local/datadir/*.go", "!$test"],
          allow: [*history, *sleep, *units, *words]}
        dbfile: {<<: *layer, files: ["**/internal/cluster/local/dbfile/*.go", "!$test"],
          allow: [*boltfile, *history, *progress, *scenarios, *sleep, *units, *words]}
        etcdbin: {<<: *layer, files: ["**/internal/cluster/local/etcdbin/*.go", "!$test"],
          allow: [*history, *process, *sleep, *units, *words]}
        kubeapiserver: {<<: *layer, files: ["**/internal/cluster/local/kubeapiserver/*.go", "!$test"],
          allow: [*cluster, *control, *pki, *port, *process, *scenarios, *security, *sleep, *tuning, *units,
            *words]}
        port: {<<: *layer, files: ["**/internal/cluster/local/port/*.go", "!$test"],
          allow: [*sleep, *units, *words]}
        process: {<<: *layer, files: ["**/internal/cluster/local/process/*.go", "!$test"],
          allow: [*crashlog, *sleep, *units, *volume, *words]}
        proxy: {<<: *layer, files: ["**/internal/cluster/local/proxy/*.go", "!$test"],
          allow: [*control, *sleep, *tcp, *units, *words]}
        tcp: {<<: *layer, files: ["**/internal/cluster/local/proxy/tcp/*.go", "!$test"],
          allow: [*sleep, *units, *words]}
        security: {<<: *layer, files: ["**/internal/cluster/local/security/*.go", "!$test"],
          allow: [*pki, *scenarios, *sleep, *units, *words]}
        space: {<<: *layer, files: ["**/internal/cluster/local/space/*.go", "!$test"],
          allow: [*datadir, *dbfile, *faults, *history, *resultdir, *scenarios, *sleep, *tuning, *units, *words]}
        supervisor: {<<: *layer, files: ["**/internal/cluster/local/supervisor/*.go", "!$test"],
          allow: [*control, *etcdbin, *history, *process, *procfs, *scenarios, *sleep, *tuning, *units, *volume,
            *words]}
        pki: {<<: *layer, files: ["**/internal/cluster/pki/*.go", "!$test"],
          allow: [*sleep, *units, *words]}
        procfs: {<<: *layer, files: ["**/internal/cluster/procfs/*.go", "!$test"],
          allow: [*history, *sleep, *units, *words]}
        tuning: {<<: *layer, files: ["**/internal/cluster/tuning/*.go", "!$test"],
          allow: [*history, *scenarios, *sleep, *units, *words]}
        volume: {<<: *layer, files: ["**/internal/cluster/volume/*.go", "!$test"],
          allow: [*control, *history, *sleep, *units, *words]}
        control: {<<: *layer, files: ["**/internal/control/*.go", "!$test"],
          allow: [*history, *sleep, *units, *words]}
        dump: {<<: *layer, files: ["**/internal/dump/*.go", "!$test"],
          allow: [*history, *sleep, *units, *words]}
        endtoend: {<<: *layer, files: ["**/internal/endtoend/*.go", "!$test"]}
        etcdconfig: {<<: *layer, files: ["**/internal/etcdconfig/*.go", "!$test"],
          allow: [*control, *profile, *tuning, *units, *words]}
        etcdlog: {<<: *layer, files: ["**/internal/etcdlog/*.go", "!$test"],
          allow: [*profile, *words]}
        experiment: {<<: *layer, files: ["**/internal/experiment/*.go", "!$test"],
          allow: [*etcdbin, *results, *run, *scenarios, *sleep, *target, *units, *words]}
        capacity: {<<: *layer, files: ["**/internal/experiment/capacity/*.go", "!$test"],
          allow: [*experiment, *report, *resultdir, *results, *scenarios, *sleep, *units, *words]}
        compare: {<<: *layer, files: ["**/internal/experiment/compare/*.go", "!$test"],
          allow: [*history, *quantile, *render, *report, *resultdir, *results, *sleep, *units, *words, *yamltree]}
        diskcheck: {<<: *layer, files: ["**/internal/experiment/diskcheck/*.go", "!$test"],
          allow: [*experiment, *faults, *history, *procfs, *resultdir, *results, *scenarios, *sleep, *target, *units,
            *words]}
        size: {<<: *layer, files: ["**/internal/experiment/size/*.go", "!$test"],
          allow: [*capacity, *control, *dbfile, *experiment, *faults, *history, *plan, *procfs, *report, *resultdir,
            *results, *scenarios, *tuning, *units, *volume, *volumetype, *words, *workload]}
        sweep: {<<: *layer, files: ["**/internal/experiment/sweep/*.go", "!$test"],
          allow: [*compare, *experiment, *history, *render, *report, *resultdir, *results, *scenarios, *sleep, *units,
            *words, *workload]}
        fidelity: {<<: *layer, files: ["**/internal/fidelity/*.go", "!$test"]}
        gate: {<<: *layer, files: ["**/internal/gate/*.go", "!$test"],
          allow: [*sleep, *units, *words]}
        hunt: {<<: *layer, files: ["**/internal/hunt/*.go", "!$test"],
          allow: [*checker, *etcdbin, *results, *sleep, *units, *words]}
        explore: {<<: *layer, files: ["**/internal/hunt/explore/*.go", "!$test"],
          allow: [*checker, *draw, *history, *hunt, *progress, *resultdir, *results, *sleep, *units, *words]}
        draw: {<<: *layer, files: ["**/internal/hunt/explore/draw/*.go", "!$test"],
          allow: [*sleep, *units, *words, *yamltree]}
        shrink: {<<: *layer, files: ["**/internal/hunt/shrink/*.go", "!$test"],
          allow: [*checker, *explore, *faults, *history, *hunt, *progress, *render, *resultdir, *results, *scenarios,
            *sleep, *units, *words, *workload, *yamltree]}
        importer: {<<: *layer, files: ["**/internal/importer/*.go", "!$test"],
          allow: [*audit, *boltfile, *etcdconfig, *inspect, *page, *profile, *results, *series, *textfile, *twin,
            *units, *words]}
        inject: {<<: *layer, files: ["**/internal/inject/*.go", "!$test"],
          allow: [*control, *history, *sleep, *units, *words]}
        inspect: {<<: *layer, files: ["**/internal/inspect/*.go", "!$test"],
          allow: [*boltfile, *cluster, *control, *growth, *page, *profile, *results, *sleep, *twin, *units, *words,
            *yamltree]}
        diff: {<<: *layer, files: ["**/internal/inspect/diff/*.go", "!$test"],
          allow: [*boltfile, *growth, *inspect, *page, *results, *words]}
        growth: {<<: *layer, files: ["**/internal/inspect/growth/*.go", "!$test"],
          allow: [*pace, *page, *profile, *results, *units, *words, *writeplan]}
        page: {<<: *layer, files: ["**/internal/inspect/page/*.go", "!$test"],
          allow: [*results, *words]}
        storetest: {<<: *layer, files: ["**/internal/inspect/storetest/*.go", "!$test"],
          allow: [*sleep, *testutil, *units, *words]}
        judge: {<<: *layer, files: ["**/internal/judge/*.go", "!$test"],
          allow: [*checker, *history, *progress, *render, *report, *resultdir, *results, *run, *sleep, *units,
            *words]}
        live: {<<: *layer, files: ["**/internal/live/*.go", "!$test"],
          allow: [*history, *results, *sleep, *units, *words]}
        load: {<<: *layer, files: ["**/internal/load/*.go", "!$test"],
          allow: [*apiserver, *control, *etcdclient, *gate, *history, *kubeclient, *pace, *plan, *progress, *sleep,
            *units, *watch, *words]}
        apiserver: {<<: *layer, files: ["**/internal/load/apiserver/*.go", "!$test"],
          allow: [*etcdclient, *gate, *history, *plan, *sleep, *units, *watch, *words]}
        etcdclient: {<<: *layer, files: ["**/internal/load/etcdclient/*.go", "!$test"],
          allow: [*gate, *history, *sleep, *units, *words]}
        kubeclient: {<<: *layer, files: ["**/internal/load/kubeclient/*.go", "!$test"],
          allow: [*etcdclient, *history, *plan, *sleep, *units, *watch, *words]}
        loadtest: {<<: *layer, files: ["**/internal/load/loadtest/*.go", "!$test"],
          allow: [*history, *sleep, *testutil, *units, *words]}
        pace: {<<: *layer, files: ["**/internal/load/pace/*.go", "!$test"],
          allow: [*sleep, *units, *words]}
        plan: {<<: *layer, files: ["**/internal/load/plan/*.go", "!$test"],
          allow: [*etcdclient, *history, *pace, *sleep, *units, *words]}
        watch: {<<: *layer, files: ["**/internal/load/watch/*.go", "!$test"],
          allow: [*etcdclient, *history, *plan, *sleep, *units, *words]}
        writeplan: {<<: *layer, files: ["**/internal/load/writeplan/*.go", "!$test"],
          allow: [*pace]}
        monitor: {<<: *layer, files: ["**/internal/monitor/*.go", "!$test"],
          allow: [*cluster, *external, *history, *procfs, *sleep, *units, *words]}
        postmortem: {<<: *layer, files: ["**/internal/postmortem/*.go", "!$test"],
          allow: [*cluster, *etcdlog, *history, *profile, *prom, *textfile, *units, *words]}
        profile: {<<: *layer, files: ["**/internal/profile/*.go", "!$test"],
          allow: [*control, *units]}
        progress: {<<: *layer, files: ["**/internal/progress/*.go", "!$test"],
          allow: [*history, *units, *words]}
        prom: {<<: *layer, files: ["**/internal/prom/*.go", "!$test"],
          allow: [*profile, *textfile, *units, *words]}
        quantile: {<<: *layer, files: ["**/internal/quantile/*.go", "!$test"]}
        report: {<<: *layer, files: ["**/internal/report/*.go", "!$test"],
          allow: [*checker, *faults, *history, *render, *resultdir, *results, *scenarios, *sleep, *target, *units,
            *words, *yamltree]}
        resultdir: {<<: *layer, files: ["**/internal/resultdir/*.go", "!$test"],
          allow: [*sleep, *units, *words]}
        run: {<<: *layer, files: ["**/internal/run/*.go", "!$test"],
          allow: [*cluster, *faults, *history, *inject, *kubeclient, *load, *procfs, *progress, *resultdir,
            *scenarios, *sleep, *units, *words]}
        child: {<<: *layer, files: ["**/internal/run/child/*.go", "!$test"],
          allow: [*datadir, *resultdir, *results, *scenarios, *sleep, *units, *words]}
        series: {<<: *layer, files: ["**/internal/series/*.go", "!$test"],
          allow: [*pace, *sleep, *textfile, *units, *words]}
        shards: {<<: *layer, files: ["**/internal/shards/*.go", "!$test"],
          allow: [*history, *progress, *report, *resultdir, *sleep, *units, *words, *workload]}
        sleep: {<<: *layer, files: ["**/internal/sleep/*.go", "!$test"]}
        speed: {<<: *layer, files: ["**/internal/speed/*.go", "!$test"]}
        target: {<<: *layer, files: ["**/internal/target/*.go", "!$test"],
          allow: [*cluster, *control, *datadir, *engine, *etcdbin, *external, *faults, *guard, *history, *kind,
            *kubeapiserver, *local, *pki, *progress, *provision, *resultdir, *run, *scenarios, *sleep, *space, *units,
            *words]}
        testutil: {<<: *layer, files: ["**/internal/testutil/*.go", "!$test"]}
        textfile: {<<: *layer, files: ["**/internal/textfile/*.go", "!$test"],
          allow: [*sleep, *units, *words]}
        twin: {<<: *layer, files: ["**/internal/twin/*.go", "!$test"],
          allow: [*page, *profile, *results, *scenarios, *series, *units, *words, *workload, *yamltree]}
        volumetype: {<<: *layer, files: ["**/internal/volumetype/*.go", "!$test"],
          allow: [*units, *words]}
        words: {<<: *layer, files: ["**/internal/words/*.go", "!$test"]}
        yamltree: {<<: *layer, files: ["**/internal/yamltree/*.go", "!$test"],
          allow: [*sleep, *units, *words]}
        kind-configs: {<<: *layer, files: ["**/kind-configs/*.go", "!$test"]}
        results: {<<: *layer, files: ["**/results/*.go", "!$test"],
          allow: [*checker, *diagnose, *effects, *forecast, *history, *metrics, *sleep, *timeline, *traffic, *units,
            *words]}
        diagnose: {<<: *layer, files: ["**/results/internal/diagnose/*.go", "!$test"],
          allow: [*checker, *forecast, *history, *metrics, *quantile, *sleep, *timeline, *traffic, *units, *words]}
        effects: {<<: *layer, files: ["**/results/internal/effects/*.go", "!$test"],
          allow: [*history, *metrics, *timeline]}
        forecast: {<<: *layer, files: ["**/results/internal/forecast/*.go", "!$test"],
          allow: [*metrics, *pace, *sleep, *timeline, *traffic, *units, *words, *writeplan]}
        metrics: {<<: *layer, files: ["**/results/internal/metrics/*.go", "!$test"],
          allow: [*checker, *history, *sleep, *timeline, *traffic, *units, *words]}
        synthetic: {<<: *layer, files: ["**/results/internal/synthetic/*.go", "!$test"],
          allow: [*history]}
        timeline: {<<: *layer, files: ["**/results/internal/timeline/*.go", "!$test"],
          allow: [*control, *faults, *history, *sleep, *units, *words]}
        traffic: {<<: *layer, files: ["**/results/internal/traffic/*.go", "!$test"],
          allow: [*history, *sleep, *timeline, *units, *words]}
        render: {<<: *layer, files: ["**/results/render/*.go", "!$test"],
          allow: [*checker, *faults, *results, *sleep, *units, *words]}
        scenarios: {<<: *layer, files: ["**/scenarios/*.go", "!$test"],
          allow: [*control, *faults, *history, *inject, *pace, *results, *series, *sleep, *textfile, *units, *words,
            *workload, *yamltree]}
        units: {<<: *layer, files: ["**/units/*.go", "!$test"]}
        workload: {<<: *layer, files: ["**/workload/*.go", "!$test"],
          allow: [*apimix, *etcdclient, *history, *pace, *plan, *sleep, *units, *words, *writeplan]}
        apimix: {<<: *layer, files: ["**/workload/internal/apimix/*.go", "!$test"],
          allow: [*etcdclient, *history, *pace, *plan, *sleep, *units, *watch, *words]}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/etcdbench/etcdbench]
