# What a run does inside a node. It reads a command from each line of its input, and
# follows the output with a line that has the marker $1 and the exit status. It uses only
# programs that kind's stock image has.
marker=$1 home=$2 manifest=$3
chain=ETCDBENCH
# The run may be killed, and all must be undone though nobody reads any more.
trap '' PIPE HUP

fail() {
	echo "$*"
	return 1
}

# patiently tries a command for about five seconds.
patiently() {
	local deadline=$((SECONDS + 6))
	until "$@"; do
		((SECONDS < deadline)) || return 1
		sleep 0.005
	done
}

# claim makes this shell the only one that hurts the node, until it ends.
claim() {
	exec 9>/run/etcdbench.lock
	flock -w 3 9 || fail "another run is using it" || return
	trap 'undo >/dev/null 2>&1' EXIT
	undo
}

undo() {
	thaw_all
	if iptables -w -S $chain >/dev/null 2>&1; then
		iptables -w -F $chain && iptables -w -D INPUT -j $chain && iptables -w -X $chain || return
	fi
	restore_manifest || return
	set -- $(running etcd)
	if [[ $# == 3 && -e /proc/$2/root$home ]]; then renew "$1" "$2"; fi
	rm -rf "$home"
}

# Processes.

declare -A frozen

# look_at sets state and parent, for a process or for PID/task/THREAD.
look_at() {
	local line
	read -r line 2>/dev/null <"/proc/$1/stat" || return
	line=${line##*) }
	state=${line%% *} line=${line#* }
	parent=${line%% *}
}

# has_ended takes a zombie for ended once its last thread has gone, and its files with it.
has_ended() {
	local threads=(/proc/"$1"/task/*)
	! look_at "$1" || [[ $state == [ZX] && ${#threads[@]} == 1 ]]
}

# ended prints those of the processes that have.
ended() {
	local pid
	for pid; do
		if has_ended "$pid"; then echo "$pid"; fi
	done
}

is_stopped() {
	local thread
	for thread in /proc/"$1"/task/*; do
		look_at "${thread#/proc/}" && [[ $state == T ]] || return
	done
}

freeze() {
	kill -STOP "$1" || return
	frozen[$1]=1
	patiently is_stopped "$1" || { thaw "$1"; fail "process $1 did not stop"; }
}

thaw() {
	unset "frozen[$1]"
	kill -CONT "$1" 2>/dev/null
	return 0
}

thaw_all() {
	local pid
	for pid in "${!frozen[@]}"; do thaw "$pid"; done
}

# hide stops the shim that would tell the kubelet of a process's end, or pass on the
# kubelet's signals. Unlike a manifest that is moved away, this needs no API server.
hide() {
	! has_ended "$1" || fail "process $1 has ended already" || return
	shim=$parent
	[[ $(<"/proc/$shim/comm") == containerd-shim* ]] || fail "process $1 is no child of a containerd-shim" || return
	freeze "$shim"
}

signal() { hide "$2" && kill "-$1" "$2"; }

# pause prints the number of threads, once all have stopped.
pause() {
	hide "$1" || return
	freeze "$1" || { thaw_all; return 1; }
	local threads=(/proc/"$1"/task/*)
	echo ${#threads[@]}
}

# reveal prints the exit status of a container that was hidden, and lets its log catch up.
# The kubelet stands still from here to the end of revive.
reveal() {
	local kubelet
	kubelet=$(systemctl show --value --property MainPID kubelet) && { ((kubelet > 0)) || fail "the kubelet does not run"; } &&
		freeze "$kubelet" && thaw "$shim" && patiently exit_code "$1" || { thaw_all; return 1; }
}

# revive lets the kubelet find a container gone and not dead, so that it starts another
# with no back-off.
revive() {
	crictl rm $(containers etcd exited) >/dev/null
	local status=$?
	thaw_all
	return $status
}

# renew replaces etcd's container, once the kubelet has had time to read its manifest.
renew() { sleep 0.5 && signal KILL "$2" && reveal "$1" && revive; }

written() { [[ $(<"/proc/$1/io") =~ [^_]write_bytes:\ ([0-9]+) ]] && echo "${BASH_REMATCH[1]}"; }

command_line() { tr '\0' '\n' <"/proc/$1/cmdline"; }

# Static pods.

containers() {
	crictl ps -q --state "$2" --name "^$1\$" --label io.kubernetes.pod.namespace=kube-system --label "io.kubernetes.pod.name=$1-$HOSTNAME" 2>/dev/null
}

# running prints the ID, process and log of a component's container, if one runs.
running() {
	local id
	# This costs far less than crictl, and is asked often while a component is down.
	pgrep -x "${1:0:15}" >/dev/null || return 0
	for id in $(containers "$1" running); do
		crictl inspect -o go-template --template '{{.status.id}} {{.info.pid}} {{.status.logPath}}' "$id" 2>/dev/null
		break
	done
	return 0
}

# born prints the log of each container that the kubelet has started for a component,
# however short its life. The name ends in the container's ID.
born() { existing /var/log/containers/"$1-${HOSTNAME}_kube-system_$1"-*.log; }

exit_code() {
	[[ $(crictl inspect -q -o go-template --template '{{.status.state}} {{.status.exitCode}}' "$1" 2>/dev/null) =~ ^CONTAINER_EXITED\ (.+) ]] && echo "${BASH_REMATCH[1]}"
}

# log leaves out the time, stream and tag before each line.
log() { cut -d ' ' -f 4- "$1"; }

existing() {
	local path
	for path; do
		if [[ -e $path ]]; then echo "$path"; fi
	done
}

# replace_manifest takes base64. The kubelet skips files whose names start with a dot.
replace_manifest() {
	cp -p "$manifest" "$home/etcd.yaml" && (umask 077 && base64 -d <<<"$1" >"${manifest%/*}/.etcd") && mv "${manifest%/*}/.etcd" "$manifest"
}

restore_manifest() {
	[[ -e $home/etcd.yaml ]] || return 0
	cp -p "$home/etcd.yaml" "${manifest%/*}/.etcd" && mv "${manifest%/*}/.etcd" "$manifest" && rm "$home/etcd.yaml"
}

# Links.

# filter applies lines of iptables-restore all at once.
filter() {
	if ! iptables -w -S $chain >/dev/null 2>&1; then
		iptables -w -N $chain && iptables -w -I INPUT -j $chain || return
	fi
	printf '%s\n' '*filter' "$@" COMMIT | iptables-restore -w --noflush
}

# traffic prints the counters of the rules, and then each connection of a port.
traffic() { iptables -w -S $chain -v && ss -HOtin state established "( sport = :$1 or dport = :$1 )"; }

while read -r line; do
	eval "$line" </dev/null 2>&1
	printf '\n%s %d\n' "$marker" $?
done
