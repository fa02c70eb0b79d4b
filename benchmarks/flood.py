"""Floods the gateway on a data folder with garbage and stale proposals, without waiting for answers, until stopped."""

import asyncio
import contextlib
import sys
from pathlib import Path

import aiohttp

from gateway.client import Client

GARBAGE = ['{"step": -1, "action": "increase"}', "[" * 5000, '{"step": "x"}', "\x00", "x" * 100_000]


async def flood(data):
    url, token = Client.from_data(data).url, (data / "agent.token").read_text().strip()

    async def again(attempt):
        while True:
            with contextlib.suppress(aiohttp.ClientError, ConnectionError):
                await attempt()
            await asyncio.sleep(0.001)

    async with aiohttp.ClientSession(url, headers={"Authorization": f"Bearer {token}"}) as session:

        async def socket():
            async with session.ws_connect("/v1/ws") as connection:
                for message in GARBAGE[:-1] * 200 + GARBAGE[-1:]:
                    await connection.send_str(message)
                await asyncio.sleep(0.2)

        async def posts():
            for message in GARBAGE:
                async with (
                    session.post("/v1/step", data=message),
                    session.get("/metrics", headers={"Authorization": ""}),
                ):
                    pass

        print("flooding", flush=True)
        await asyncio.gather(*map(again, [socket] * 4 + [posts] * 16))


if __name__ == "__main__":
    asyncio.run(flood(Path(sys.argv[1])))
