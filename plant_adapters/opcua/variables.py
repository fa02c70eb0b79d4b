"""What a server says of its variables, and whether they can serve as the tags of a plant file."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from asyncua import ua

from plant_adapters.opcua import numbers
from plant_adapters.opcua.session import Session
from plant_adapters.protocol import PlantMismatch, PlantUnreachable, Reading, Role, Tag

Attribute = ua.AttributeIds
ATTRIBUTES = (Attribute.NodeClass, Attribute.DataType, Attribute.ValueRank, Attribute.UserAccessLevel, Attribute.Value)
READABLE, WRITABLE = 1, 2
BUILT_IN = {ua.NodeId(kind.value): kind for kind in ua.VariantType if 1 <= kind.value <= 22}


class Variable(NamedTuple):
    node: ua.NodeId
    flaw: str | None
    """Why it cannot be read as one number."""
    kind: ua.VariantType | None
    """None where its type is not a built-in one and it has no value yet."""
    writable: bool
    reading: Reading


async def describe(session: Session, nodes: Sequence[ua.NodeId]) -> list[Variable]:
    results = await session.read([(node, attribute) for node in nodes for attribute in ATTRIBUTES])
    count = len(ATTRIBUTES)
    return [_variable(node, *results[index * count : (index + 1) * count]) for index, node in enumerate(nodes)]


def _variable(node: ua.NodeId, *attributes: ua.DataValue) -> Variable:
    node_class, data_type, rank, access, value = (each.to_python() for each in attributes)
    # The declared type comes first, because a tag that reads Bad just after connect has no value to take one from.
    kind = BUILT_IN.get(data_type)
    if kind is None and value is not None and attributes[-1].Value:
        kind = attributes[-1].Value.VariantType
    flaw = None
    if node_class is None:
        flaw = f"the server has no such node ({numbers.reading(attributes[0]).fault})"
    elif node_class != ua.NodeClass.Variable:
        flaw = "is not a variable"
    elif kind is not None and kind not in numbers.NUMERIC:
        flaw = f"is of type {kind.name}, not a number"
    elif (rank is not None and rank >= 0) or isinstance(value, list):
        flaw = "is an array, not one number"
    elif access is not None and not access & READABLE:
        flaw = "cannot be read by this user"
    return Variable(node, flaw, kind, bool((access or 0) & WRITABLE), numbers.reading(attributes[-1]))


async def survey(session: Session, tags: Mapping[str, Tag]) -> tuple[dict[str, Variable], list[str]]:
    """The variable of each tag that is fit for its role, and what is wrong with all the others."""
    nodes, problems = {}, []
    for name, tag in tags.items():
        try:
            nodes[name] = session.resolve(tag.node)
        except ValueError as error:
            problems.append(f"{tag.key or name}: {error}")
    fit: dict[str, Variable] = {}
    for name, variable in zip(nodes, await describe(session, list(nodes.values())), strict=True):
        tag = tags[name]
        flaws = [variable.flaw] if variable.flaw else _unfit(variable, tag)
        for other in fit:
            if fit[other].node == variable.node and {tag.role, tags[other].role} != {Role.READING}:
                flaws.append(f"is the same node as {tags[other].key or other}, and the gateway writes to it")
        problems += [f"{tag.key or name}: {tag.node}: {flaw}" for flaw in flaws]
        if not flaws:
            fit[name] = variable
    written = sum(tag.role is not Role.READING for tag in tags.values())
    if written > (session.nodes_per_write or written):
        problems.append(f"The server takes {session.nodes_per_write} nodes in one write, and a command has {written}")
    return fit, problems


def _unfit(variable: Variable, tag: Tag) -> list[str]:
    if tag.role is Role.READING:
        return []
    flaws = [] if variable.writable else ["cannot be written by this user"]
    if variable.kind is not None and variable.kind in numbers.INTEGERS:
        # Rounding would make a step longer than was judged, or no step at all.
        lost = sorted({value for value in tag.values if numbers.stored(variable.kind, tag.role, value) != value})
        if lost:
            flaws.append(f"is of type {variable.kind.name}, which cannot hold {', '.join(f'{x:g}' for x in lost)}")
    return flaws


async def look_up(session: Session, tags: Mapping[str, Tag]) -> dict[str, Variable]:
    variables, problems = await survey(session, tags)
    if problems:
        raise PlantMismatch(problems)
    for name, variable in variables.items():
        if variable.kind is None and tags[name].role is not Role.READING:
            raise PlantUnreachable(f"{tags[name].node} has no value yet to take its type from")
    return variables
