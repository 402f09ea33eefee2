"""What a failed test prints of a namespace on the node."""


async def print_logs(cluster):
    for event in await cluster.list("events"):
        print(f"{event['involvedObject'].get('name')}  {event.get('reason')}  {event.get('message')}")
    for name in list(cluster.recorder.pods):
        done = await cluster.kubectl("logs", name, "--all-containers", "--tail=40", check=False)
        print(f"Log of {name}:\n{done.stdout}{done.stderr}")
