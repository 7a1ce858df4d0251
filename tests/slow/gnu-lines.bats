#!/usr/bin/env bats
# shellcheck disable=SC2154

load ../e2e/helpers
load gnu-lines

@test "at least 90% of the lines of GNU parallel give the same result, and the rest are refused by name" {
	compare_lines
	echo "# $same lines give the same result, and $refused are refused" >&3
	((same >= 60 && same >= 9 * refused))
}
