#!/usr/bin/env bats
# The alert rules for Prometheus, by its own promtool.

load ../e2e/helpers

@test "promtool accepts the alert rules, and each fires when it should" {
	promtool=$("$ROOT/tools/guest/unpack" prometheus prometheus)/usr/bin/promtool
	"$promtool" check rules --lint-fatal "$ROOT/tools/packaging/alerts.yml"
	"$promtool" test rules "$ROOT/tests/fixtures/alerts-test.yml"
}

@test "each query of the dashboard is valid, and names only metrics that the daemon has" {
	promtool=$("$ROOT/tools/guest/unpack" prometheus prometheus)/usr/bin/promtool
	jq '{groups: [{name: "dashboard", rules: [.panels[].targets[].expr] | to_entries | map({record: "q\(.key)", expr: .value})}]}' \
		"$ROOT/tools/packaging/dashboard.json" >queries.yml
	"$promtool" check rules queries.yml
	mapfile -t metrics < <(grep -oP 'highwater_\K\w+' "$ROOT/tools/packaging/dashboard.json")
	for metric in "${metrics[@]}"; do
		grep -q "\"$metric\"" "$ROOT/user/status/metrics.c"
	done
}
