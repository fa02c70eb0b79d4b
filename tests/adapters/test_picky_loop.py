import asyncio

from tests.adapters.picky import PickyServer
from tests.adapters.whole_loop import push, serving


def test_the_gateway_shields_a_picky_server_across_its_restart(plant_server, tmp_path):
    server, file = plant_server(kind=PickyServer)
    server.channel_seconds = 1
    server.controls.ack = server.controls.words["Sequence"] = server.controls.words["Heartbeat"] = 2**15 - 50
    with serving(file, tmp_path / "data") as client:
        replies = push(client, 300)
        for change in (server.hang_up, server.listen):
            asyncio.run_coroutine_threadsafe(change(), server.loop).result()
        replies += push(client, 100)
    assert max(each["state"]["humming"] for each in replies[300:]) > 2
    assert {each["controller"] for each in replies[300:]} == {"agent", "backup"}
    assert not any(each.refused for each in server.controls.commands)
    assert server.controls.fatal == 0 and server.env.at_home()
