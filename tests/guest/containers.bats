#!/usr/bin/env bats
# bats file_tags=containers
# The image under a container runtime, and the commands of docs/ci.md.
# shellcheck disable=SC2154,SC2016,SC2034

load daemon
load ../e2e/builds

VERSION=$(cut -s -d '"' -f 2 "$ROOT/include/version.h")
TARBALL=$ROOT/build/highwater-$VERSION-amd64.tar.gz

as_json() {
	/usr/bin/python3 -c 'import json, sys, yaml; json.dump(yaml.safe_load(sys.stdin), sys.stdout)'
}

# block_under HEADING: the first code block of that section
block_under() {
	awk -v "heading=## $1" '/^## / { here = $0 == heading } here && /^```/ && ++fences == 2 { exit } fences && !/^```/' "$ROOT/docs/ci.md"
}

# Each of the project's four compilers needs about 90 MiB.
prepare_ci() {
	share_programs
	rm -r bin
	c_project p
	mkdir p/ci home temp
	cp "$TARBALL" p/ci
	cp -r "$ROOT/tools/action" .
	chown -R nobody p home temp
	new_cgroup 240M
	echo 0 >"$GROUP/memory.swap.max"
	kills=$(oom_kills)
}

# in_ci COMMAND...: as an ordinary user under the limit, in the project
in_ci() {
	(inside "$GROUP" "${UNPRIVILEGED[@]}" env -C p "HOME=$WORK/home" "$@") || return
	(($(oom_kills) == kills))
}

# run_action INPUT=VALUE...: with the page's inputs, the action's defaults, and these
run_action() {
	local with variables

	with=$(block_under 'GitHub Actions' | as_json | jq '.jobs.build.steps[1].with + ($ARGS.positional | map(split("=") | {(.[0]): .[1]}) | add)' --args "$@")
	mapfile -t variables < <(as_json <action/action.yml | jq -r --argjson with "$with" '((.inputs | map_values(.default)) + $with) as $inputs |
		.runs.steps[1].env | to_entries[] | "\(.key)=\($inputs[.value | capture("inputs\\.(?<name>\\S+)").name])"')
	"${AS:-in_ci}" env "${variables[@]}" "GITHUB_ACTION_PATH=$WORK/action" "RUNNER_TEMP=$WORK/temp" GITHUB_{PATH,OUTPUT}="$WORK/temp/output" \
		"GITHUB_STEP_SUMMARY=$WORK/temp/summary" bash -c "$(as_json <action/action.yml | jq -r '.runs.steps[1].run')"
}

@test "the action builds under a limit, writes the summary page, and fails on growth" {
	prepare_ci
	run_action compare= max-growth=
	p/program
	grep -q 'It needs a budget of' temp/summary
	cp "$(sed -n 's/^report=//p' temp/output)" p/ci/memory.json

	hungry_c a 64 >p/a.c
	run -1 run_action
	[[ $output == *"1 step has grown by more than 20%"* && $(<temp/summary) == *'What has grown'*'`a.o`'* ]]
	run -7 run_action 'run=exit 7' compare= max-growth=

	AS='env' run_action "tarball=$TARBALL" run=true swap=16M compare= max-growth=
	swapoff temp/highwater.swap
}

@test "the GitLab job and the Dockerfile build under a limit" {
	prepare_ci
	in_ci sh -ec "$(block_under GitLab | as_json | jq -r '.build | .script + .after_script | .[]')"
	p/program
	grep -q 'The hungriest steps' p/memory.html

	rm p/*.o p/program
	for folder in /opt /var/cache; do
		mount -t tmpfs none "$folder"
	done
	install -d -o nobody /var/cache/highwater
	tar -xOf "${TARBALL%.tar.gz}.oci.tar" "$(tar -xOf "${TARBALL%.tar.gz}.oci.tar" manifest.json | jq -r '.[0].Layers[0]')" | tar -xz -C / ./opt/highwater
	in_ci sh -ec "$(block_under 'A Dockerfile' | sed -n '/^RUN --mount/,$p' | sed 1d)"
	umount /opt /var/cache
	p/program
}

start_podman() {
	local unpacked=$ROOT/build/unpacked/podman

	for folder in /var/{cache,lib,log}; do
		mount -t tmpfs none "$folder"
	done
	mountpoint -q /sys/fs/bpf || mount -t bpf none /sys/fs/bpf
	printf '[engine]\ncgroup_manager = "cgroupfs"\nevents_logger = "none"\nconmon_path = ["%s"]\nno_pivot_root = true\n' \
		"$unpacked/usr/bin/conmon" >containers.conf
	echo '{"default": [{"type": "insecureAcceptAnything"}]}' >policy.json
	export TMPDIR=$WORK CONTAINERS_CONF=$WORK/containers.conf LD_LIBRARY_PATH=$unpacked/usr/lib/x86_64-linux-gnu
	stand_in crun "LD_LIBRARY_PATH=$LD_LIBRARY_PATH exec $unpacked/usr/bin/crun \"\$@\""
	podman=("$unpacked/usr/bin/podman" --storage-driver vfs --runtime "$WORK/tools/crun")
	"${podman[@]}" load -q --signature-policy policy.json -i "${TARBALL%.tar.gz}.oci.tar"
}

@test "the image's daemon, run as the DaemonSet says, stops a runaway in another container" {
	start_podman
	as_json <"$ROOT/tools/packaging/daemonset.yml" | jq .spec.template.spec >pod
	jq -r '.volumes[].hostPath.path' pod | xargs mkdir -p
	mapfile -t arguments < <(jq -r '(.volumes | map({(.name): .hostPath.path}) | add) as $paths | (select(.hostPID) | "--pid=host"),
		(.containers[0] | (select(.securityContext.privileged) | "--privileged", "--cgroupns=host"),
		(select(.securityContext.readOnlyRootFilesystem) | "--read-only", "--read-only-tmpfs=false"),
		(.volumeMounts[] | "--volume=\($paths[.name]):\(.mountPath)\(if .readOnly then ":ro" else "" end)"), .image, .command[])' pod)
	kills=$(oom_kills)
	"${podman[@]}" run --network none --name guard "${arguments[@]}" >log 2>&1 3>&- &
	runner=$!
	await has_started
	logged '^guarding the host'

	"${podman[@]}" run --network none --name calm --detach "highwater:$VERSION" sleep 1000 3>&-
	runaway=$("${podman[@]}" create --network none --name runaway "highwater:$VERSION" tail /dev/zero)
	ln -s /nowhere "/var/log/containers/web-1_shop_api-$runaway.log"
	run -137 "${podman[@]}" start --attach runaway
	await logged 'has gone after'
	(($(oom_kills) == kills))
	[[ $("${podman[@]}" ps --format '{{.Names}}' | sort | xargs) == "calm guard" ]]

	await test -s /var/lib/highwater/incidents.jsonl
	"${podman[@]}" exec guard highwater incidents --json | tee incidents
	jq -e '.incidents | length == 1 and (.[0].victim | .command == "tail /dev/zero" and .pod == "web-1" and (.stack | length > 1))' incidents
	"${podman[@]}" stop --time 60 guard
	grep -q '^highwater_stops_total{source="highwaterd"} 1' /var/lib/prometheus/node-exporter/highwaterd.prom
	"${podman[@]}" rm --force --time 0 --all
	umount -R /var/{cache,lib,log}
}
