"""A codec that hides each payload, in the process and as a codec server."""

from aiohttp import web
from google.protobuf import json_format
from temporalio.api.common.v1 import Payload, Payloads
from temporalio.converter import PayloadCodec, WithSerializationContext

ENCODING = b"binary/encrypted"


class Reversing(PayloadCodec):
    key = b"one"

    async def encode(self, payloads):
        metadata = {"encoding": ENCODING, "key": self.key}
        return [Payload(metadata=metadata, data=each.SerializeToString()[::-1]) for each in payloads]

    async def decode(self, payloads):
        if any(each.metadata.get("key", self.key) != self.key for each in payloads):
            raise ValueError("the key is not hunter2")
        return [Payload.FromString(each.data[::-1]) if "key" in each.metadata else each for each in payloads]


class ForEachWorkflow(Reversing, WithSerializationContext):
    def with_context(self, context):
        codec = ForEachWorkflow()
        codec.key = context.workflow_id.encode()
        return codec


class CodecServer:
    """It answers 503 while it is `down`."""

    def __init__(self):
        self.down = False

    async def handle(self, request):
        if self.down:
            return web.Response(status=503)
        if (request.headers.get("Authorization"), request.headers.get("X-Namespace")) != ("Bearer hunter2", "default"):
            return web.Response(status=401)
        convert = {"/default/encode": Reversing().encode, "/default/decode": Reversing().decode}[request.path]
        payloads = await convert(json_format.Parse(await request.read(), Payloads()).payloads)
        return web.json_response(json_format.MessageToDict(Payloads(payloads=payloads)))
