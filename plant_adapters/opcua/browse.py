"""Finding the numbers that a server has."""

from collections.abc import Sequence
from typing import NamedTuple

from asyncua import ua

from plant_adapters.opcua.session import CONNECT_SECONDS, Session, escape_namespace
from plant_adapters.opcua.variables import Variable, describe
from plant_adapters.opcua.wire import encoded
from plant_adapters.protocol import PlantMismatch

MAX_NODES = 5000
PROPERTIES = ("EURange", "EngineeringUnits")


class Found(NamedTuple):
    path: tuple[str, ...]
    node: str
    """With its namespace by name, which a restart of the server does not change."""
    variable: Variable
    range: tuple[float, float] | None
    unit: str | None


async def browse(session: Session, under: str | None = None) -> list[Found]:
    """Every variable that holds one number, below `under` or the Objects folder, less the server's own."""
    try:
        root = session.resolve(under) if under else ua.NodeId(ua.ObjectIds.ObjectsFolder)
    except ValueError as error:
        raise PlantMismatch([f"--under: {error}"]) from None
    paths: dict[ua.NodeId, tuple[str, ...]] = {root: ()}
    queue, variables = [root], []
    properties: dict[tuple[ua.NodeId, str], ua.NodeId] = {}
    for parent in queue:
        for child in await _children(session, parent):
            node, name = ua.NodeId(child.NodeId.Identifier, child.NodeId.NamespaceIndex), child.BrowseName.Name or ""
            if child.ReferenceTypeId == ua.NodeId(ua.ObjectIds.HasProperty):
                if name in PROPERTIES:
                    properties[parent, name] = node
            elif node.NamespaceIndex and node not in paths and not getattr(child.NodeId, "ServerIndex", 0):
                paths[node] = (*paths[parent], name)
                queue.append(node)
                if child.NodeClass == ua.NodeClass.Variable:
                    variables.append(node)
        if len(paths) > MAX_NODES:
            branches = [f"{_text(session, node)} ({path[0]})" for node, path in paths.items() if len(path) == 1]
            raise PlantMismatch([f"There are over {MAX_NODES} nodes. Pick a branch with --under:", *branches[:30]])
    read = await session.read([(node, ua.AttributeIds.Value) for node in properties.values()])
    values = {key: data.to_python() for key, data in zip(properties, read, strict=True)}
    found = []
    for variable in await describe(session, variables):
        span, unit = (values.get((variable.node, name)) for name in PROPERTIES)
        if not variable.flaw:
            found.append(
                Found(
                    paths[variable.node],
                    _text(session, variable.node),
                    variable,
                    (span.Low, span.High) if isinstance(span, ua.Range) and span.Low < span.High else None,
                    unit.DisplayName.Text if isinstance(unit, ua.EUInformation) else None,
                )
            )
    return found


def _text(session: Session, node: ua.NodeId) -> str:
    identifier = node.to_string().partition(";")[2]
    return f"nsu={escape_namespace(session.namespaces[node.NamespaceIndex])};{identifier}"


async def _children(session: Session, node: ua.NodeId) -> Sequence[ua.ReferenceDescription]:
    wanted = ua.BrowseDescription(
        NodeId=node,
        BrowseDirection=ua.BrowseDirection.Forward,
        ReferenceTypeId=ua.NodeId(ua.ObjectIds.HierarchicalReferences),
        IncludeSubtypes=True,
        NodeClassMask=ua.NodeClass.Object | ua.NodeClass.Variable,
        ResultMask=ua.BrowseResultMask.All,
    )
    request = ua.BrowseRequest(Parameters=ua.BrowseParameters(NodesToBrowse=[wanted]))
    request.Parameters.View.Timestamp = ua.get_win_epoch()  # the null time; some servers refuse any other
    (page,) = await session.ask(encoded(request, 1, ua.BrowseResult), CONNECT_SECONDS)
    children = list(page.References or ())
    while page.ContinuationPoint and len(children) <= MAX_NODES:
        more = ua.BrowseNextParameters(ReleaseContinuationPoints=False, ContinuationPoints=[page.ContinuationPoint])
        (page,) = await session.ask(encoded(ua.BrowseNextRequest(Parameters=more), 1, ua.BrowseResult), CONNECT_SECONDS)
        children += page.References or ()
    return children
