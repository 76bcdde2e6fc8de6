E2E_TOOLS += actionlint

.PHONY: bench-graph lint-js

e2e: e2e/graph/node_modules/.package-lock.json

lint: lint-js

lint-js: e2e/graph/node_modules/.package-lock.json ## Run ESLint and tsc on the pages' scripts
	e2e/graph/node_modules/.bin/eslint --config e2e/graph/eslint.config.mjs internal/graph internal/view internal/web
	e2e/graph/node_modules/.bin/tsc --project e2e/graph

# Mermaid runs in the browser, so the Node.js version that its package asks for does not matter.
e2e/graph/node_modules/.package-lock.json: e2e/graph/package-lock.json
	cd e2e/graph && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error

bench-graph: build ## Time list and changed at 1,000 and 10,000 stacks, beside Terragrunt
	@tools/install core reference
	YUBA_TEST_BINARY='$(CURDIR)/bin/yuba' $(GO) test -vet=off -run '^$$' -bench Project -benchtime 1x -timeout 0 ./bench/graph -args $(BENCH)
