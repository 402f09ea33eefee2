#!/bin/sh
# Run this before you uninstall, while the workers still run. It cancels every rollout on the task queue, creates the
# pods that are owed, and hands back the sets that are taken over. It removes no pod, and is safe to run again.
set -eu

[ $# -ge 2 ] || { echo "Usage: $0 TASK_QUEUE NAMESPACE..." >&2; exit 2; }
queue=$1
shift
case $queue in *[\'\\]*) echo "This script takes no quote or backslash in a task queue's name." >&2; exit 2 ;; esac
open="TaskQueue = '$queue' AND ExecutionStatus = 'Running'"
open="$open AND WorkflowType IN ('StatefulSetRollout', 'WorkerDeploymentRollout')"
ours=app.kubernetes.io/managed-by=steadyroll
patience=${WAIT_SECONDS:-300}

# A misspelt namespace would look like one with nothing to do.
kubectl get namespace "$@" >/dev/null
# So would a misspelt task queue.
pollers=$(temporal task-queue describe --task-queue "$queue" --output json)
case $pollers in
  *'"identity"'*) ;;
  *) echo "No worker polls the task queue $queue. Check the name, or start the workers again." >&2; exit 1 ;;
esac

temporal workflow cancel --query "$open" --reason "steadyroll is being uninstalled" --yes >/dev/null
echo "Waiting for the rollouts on $queue to close."
deadline=$(($(date +%s) + patience))
while :; do
  count=$(temporal workflow count --query "$open")
  [ "$count" != "Total: 0" ] || break
  if [ "$(date +%s)" -ge "$deadline" ]; then
    temporal workflow list --query "$open" >&2
    echo "These are still open after $patience s. See why with steadyroll status, and run this again." >&2
    exit 1
  fi
  sleep 1
done

left=
for namespace in "$@"; do
  records=$(kubectl get leases -n "$namespace" -l $ours -o 'jsonpath={.items[*].metadata.annotations.steadyroll/record}')
  sets=$(kubectl get statefulsets -n "$namespace" -o go-template='{{range .items}}{{.metadata.name}}/
    {{- with .metadata.annotations}}{{if index . "steadyroll/original-strategy"}}taken{{end}}{{end}}/
    {{- .metadata.uid}} {{end}}')
  for set in $sets; do
    name=${set%%/*} uid=${set##*/}
    # Only the sets that are taken over, or that a Lease remembers.
    case $set in */taken/*) ;; *) case $records in *"$uid"*) ;; *) continue ;; esac ;; esac
    echo "Releasing $name in $namespace."
    input="{\"namespace\": \"$namespace\", \"name\": \"$name\", \"uid\": \"$uid\", \"release\": true}"
    id=$queue/$namespace/statefulset/$name
    # A release that is Blocked, as by a missing right, would wait for ever and say nothing.
    said=$(temporal workflow execute --type StatefulSetRollout --task-queue "$queue" --input "$input" \
      --workflow-id "$id" --fail-existing --execution-timeout "${patience}s" 2>&1) || {
      temporal workflow query --workflow-id "$id" --name progress --output json --command-timeout 15s |
        grep -m1 '"message":' >&2 || printf '%s\n' "$said" >&2
      left="$left $namespace/$name"
    }
  done
done

[ -z "$left" ] || { echo "Not released:$left. Do what the messages say, and run this again." >&2; exit 1; }
for namespace in "$@"; do
  kubectl delete leases -n "$namespace" -l $ours
done
echo "Nothing is left. You can uninstall."
