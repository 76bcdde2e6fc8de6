version: "2"
run:
  build-tags: [e2e, disable_grpc_modules]
linters:
  default: standard
  enable: [depguard, errorlint, misspell, nolintlint, unconvert, usestdlibvars]
  # `make vet` runs it.
  disable: [govet]
  exclusions:
    presets: [std-error-handling]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Imports point down the layers of docs/architecture.md.
      rules:
        layer0:
          files: ["**/internal/{addr,cache,capacity,dag,plural,proc,fsutil,redact,startup,timing,wire}/**", "!$test"]
          list-mode: lax
          allow: [github.com/yuba/yuba/internal/fsutil]
          deny:
            - {pkg: github.com/yuba/yuba, desc: layer 0 imports nothing else of yuba}
        below2:
          files: ["**/internal/{backend,cloud,codepath,config,cutover,filter,forge,git,listing,markdown,module,moves,provider,retry,review,source,state,tofu,workfile}/**", "!$test"]
          deny:
            - {pkg: github.com/yuba/yuba/internal/hook, desc: layer 2}
            - {pkg: github.com/yuba/yuba/internal/plan, desc: layer 2}
            - {pkg: github.com/yuba/yuba/internal/provisional, desc: layer 2}
            - {pkg: github.com/yuba/yuba/internal/sensitive, desc: layer 2}
            - {pkg: github.com/yuba/yuba/internal/store, desc: layer 2}
            - {pkg: github.com/yuba/yuba/internal/workdir, desc: layer 2}
        below3:
          files: ["**/internal/{backend,cloud,codepath,config,cutover,filter,forge,git,listing,markdown,module,moves,provider,retry,review,source,state,tofu,workfile,hook,plan,provisional,sensitive,store,workdir}/**", "!$test"]
          deny:
            - {pkg: github.com/yuba/yuba/internal/engine, desc: layer 3}
            - {pkg: github.com/yuba/yuba/internal/hclfmt, desc: layer 3}
            - {pkg: github.com/yuba/yuba/internal/project, desc: layer 3}
            - {pkg: github.com/yuba/yuba/internal/stackfile, desc: layer 3}
        below4:
          files: ["**/internal/{backend,cloud,codepath,config,cutover,filter,forge,git,listing,markdown,module,moves,provider,retry,review,source,state,tofu,workfile,hook,plan,provisional,sensitive,store,workdir,engine,hclfmt,project,stackfile}/**", "!$test"]
          deny:
            - {pkg: github.com/yuba/yuba/internal/rollout, desc: layer 4}
        below5:
          files: ["**/internal/{backend,cloud,codepath,config,cutover,filter,forge,git,listing,markdown,module,moves,provider,retry,review,source,state,tofu,workfile,hook,plan,provisional,sensitive,store,workdir,engine,hclfmt,project,stackfile,rollout}/**", "!$test"]
          deny:
            - {pkg: github.com/yuba/yuba/internal/affected, desc: layer 5}
            - {pkg: github.com/yuba/yuba/internal/cluster, desc: layer 5}
            - {pkg: github.com/yuba/yuba/internal/doctor, desc: layer 5}
            - {pkg: github.com/yuba/yuba/internal/graph, desc: layer 5}
            - {pkg: github.com/yuba/yuba/internal/node, desc: layer 5}
            - {pkg: github.com/yuba/yuba/internal/operator, desc: layer 5}
            - {pkg: github.com/yuba/yuba/internal/removed, desc: layer 5}
            - {pkg: github.com/yuba/yuba/internal/run, desc: layer 5}
            - {pkg: github.com/yuba/yuba/internal/split, desc: layer 5}
            - {pkg: github.com/yuba/yuba/internal/move$, desc: layer 5}
        below6:
          files: ["**/internal/**", "!**/internal/{cli,view,web}/**", "!$test"]
          deny:
            - {pkg: github.com/yuba/yuba/internal/cli, desc: layer 6}
            - {pkg: github.com/yuba/yuba/internal/view, desc: layer 6}
            - {pkg: github.com/yuba/yuba/internal/web, desc: layer 6}
        rollout:
          files: ["**/internal/rollout/**", "!$test"]
          deny:
            - {pkg: os, desc: a rollout does no I/O}
            - {pkg: context, desc: a rollout does no I/O}
            - {pkg: github.com/yuba/yuba/internal/engine, desc: its driver calls the engine}
        config:
          files: ["**/internal/config/**", "!$test"]
          deny:
            - {pkg: github.com/yuba/yuba/internal/tofu, desc: the evaluator never starts tofu}
            - {pkg: os/exec, desc: commands are handed in through Host}
formatters:
  enable: [gofmt]
