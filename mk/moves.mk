.PHONY: moves-check
moves-check: build ## Rearrange many random projects, and kill their applies at every step
	@tools/install core providers reference
	$(GO) test -vet=off -count=1 -timeout 0 -run Random ./internal/moves -args -seeds 5000
	YUBA_TEST_BINARY='$(CURDIR)/bin/yuba' $(GO) test -vet=off -count=1 -timeout 0 -tags e2e,$(TAGS) -run Random ./tests/moving ./e2e/movedstate -args -seeds 20
