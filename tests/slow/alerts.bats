#!/usr/bin/env bats
# The alert rules for Prometheus, by its own promtool.

load ../e2e/helpers

@test "promtool accepts the alert rules, and each fires when it should" {
	promtool=$("$ROOT/tools/guest/unpack" prometheus prometheus)/usr/bin/promtool
	"$promtool" check rules --lint-fatal "$ROOT/tools/packaging/alerts.yml"
	"$promtool" test rules "$ROOT/tests/fixtures/alerts-test.yml"
}
