.PHONY: demo-ui e2e-ui-pods bench-ui

DEMO_ON ?= pods

demo-ui: build ## Serve the web page of a throwaway cluster, with a Change to approve (DEMO_ON=processes needs no pods)
	@tools/install core kubernetes $(if $(and $(filter pods,$(DEMO_ON)),$(wildcard /sys/fs/cgroup/memory)),pods image)
	$(GO) test -vet=off -tags e2e,$(TAGS) -c -o bin/demo-ui ./e2e/web
	cd e2e/web && YUBA_TEST_BINARY='$(CURDIR)/bin/yuba' ../../bin/demo-ui -test.run TestDemo -demo $(DEMO_ON)

e2e-ui-pods: build ## Run the web page's tests with its Deployment and the Jobs in real pods
	@tools/install core kubernetes helm gitea pods image
	YUBA_TEST_BINARY='$(CURDIR)/bin/yuba' $(GO) test -vet=off -count=1 -tags e2e,$(TAGS) -timeout 30m -run TestWeb ./e2e/web -args -pods

bench-ui: build ## Time the web page's overview of 2,000 Stacks in Chromium
	@tools/install core kubernetes helm gitea
	YUBA_TEST_BINARY='$(CURDIR)/bin/yuba' $(GO) test -vet=off -tags e2e,$(TAGS) -timeout 30m -run '^$$' -bench Overview -benchtime 1x ./e2e/web
