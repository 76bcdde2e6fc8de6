TEST_TOOLS += helm
E2E_TOOLS += pods image

IMAGE ?= yuba.local/yuba:dev
CONTROLLER_GEN ?= $(GO) run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0

.PHONY: e2e-upgrade e2e-operator-long image operator-generate bench-operator

image: build ## Write dist/yuba-image.tar, the operator's container image
	@tools/install core image
	$(GO) run ./tools/image -tools '$(YUBA_TOOLS)' -name '$(IMAGE)'

operator-generate: toolchain ## Regenerate the resource definitions and deep copies from api/
	$(CONTROLLER_GEN) object paths=./api/v1alpha1
	$(CONTROLLER_GEN) crd paths=./api/v1alpha1 output:crd:stdout | $(GO) run ./tools/crds >charts/yuba/files/crds.yaml.part
	mv charts/yuba/files/crds.yaml.part charts/yuba/files/crds.yaml

RELEASED ?= 082e228

e2e-upgrade: build ## Upgrade the operator of the commit RELEASED, on real pods
	@tools/install $(TEST_TOOLS) $(E2E_TOOLS)
	rm -rf dist/released && mkdir -p dist/released && git archive '$(RELEASED)' | tar -x -C dist/released
	cd dist/released && $(GO) build -buildvcs=false -o yuba ./cmd/yuba
	YUBA_E2E_RELEASED='$(CURDIR)/dist/released/yuba' YUBA_TEST_BINARY='$(CURDIR)/bin/yuba' $(GO) test -vet=off -count=1 -tags e2e,$(TAGS) -run '^TestUpgrade$$' ./e2e/operator

e2e-operator-long: build ## Change one of 50 stacks on real pods, and kill the controller after each write of a Change
	@tools/install $(TEST_TOOLS) $(E2E_TOOLS)
	YUBA_TEST_BINARY='$(CURDIR)/bin/yuba' $(GO) test -vet=off -count=1 -timeout 30m -tags e2e,$(TAGS) -run StartsThreeJobs ./e2e/operator -args -stacks 50
	YUBA_TEST_BINARY='$(CURDIR)/bin/yuba' $(GO) test -vet=off -count=1 -timeout 30m -tags e2e,$(TAGS) -run ApprovingChanges/after_a_write ./e2e/operator/simulated -args -kill-every 1

bench-operator: build ## Converge 10,000 Stacks on a real API server, with simulated Jobs
	@tools/install core kubernetes
	YUBA_TEST_BINARY='$(CURDIR)/bin/yuba' $(GO) test -vet=off -tags e2e,$(TAGS) -timeout 90m -run '^$$' -bench Converge -benchtime 1x ./e2e/operator/simulated
