"""What a query costs, and the limits on it that the schema does not state."""

from graphql import (
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    Undefined,
    get_named_type,
    value_from_ast_untyped,
)

from tests.world.github.faults import error
from tests.world.github.fields import is_connection

MAX_PAGE = 100
MAX_NODES = 500_000


class Cost:
    """Assumes full pages, as GitHub does. Raises a GraphQLError for a query that GitHub would refuse."""

    def __init__(self, schema, document, operation, variables):
        self._schema = schema
        self._fragments = {
            d.name.value: d for d in document.definitions if isinstance(d, FragmentDefinitionNode)
        }
        defaults = {
            d.variable.name.value: value_from_ast_untyped(d.default_value)
            for d in operation.variable_definitions or ()
            if d.default_value
        }
        self._variables = defaults | variables
        self._requests = self.nodes = 0
        self.ids = []
        self._add(schema.get_root_type(operation.operation), operation.selection_set, 1)
        if self.nodes > MAX_NODES:
            words = f"This query requests up to {self.nodes:,} possible nodes which exceeds the maximum limit"
            raise error("MAX_NODE_LIMIT_EXCEEDED", f"{words} of {MAX_NODES:,}.")
        self.points = max(1, (self._requests + 50) // 100)

    def _fields(self, parent, selections):
        for node in selections.selections:
            if isinstance(node, FieldNode):
                if not node.name.value.startswith("__"):
                    yield node, parent.fields[node.name.value].type
            else:
                part = self._fragments[node.name.value] if isinstance(node, FragmentSpreadNode) else node
                on = self._schema.get_type(part.type_condition.name.value) if part.type_condition else parent
                yield from self._fields(on, part.selection_set)

    def _add(self, parent, selections, times):
        for node, field_type in self._fields(parent, selections):
            name, inner, size = node.name.value, get_named_type(field_type), 1
            given = (
                (a.name.value, value_from_ast_untyped(a.value, self._variables)) for a in node.arguments or ()
            )
            args = {arg: value for arg, value in given if value not in (None, Undefined)}
            if is_connection(field_type):
                wanted = {child.name.value for child, _ in self._fields(inner, node.selection_set)}
                size = _page_size(name, args, needed=bool(wanted & {"nodes", "edges"}))
                self._requests += times
                self.nodes += times * size
            elif name == "nodes" and isinstance(ids := args.get("ids"), list):
                if (size := len(ids)) > MAX_PAGE:
                    raise error("ARGUMENT_LIMIT", f"You may not provide more than {MAX_PAGE} node ids.")
                self.ids += ids
            elif name == "node" and "id" in args:
                self.ids.append(args["id"])
            elif name == "isRequired" and not args:
                raise error("UNPROCESSABLE", "A pull request ID or pull request number is required.")
            if node.selection_set:
                self._add(inner, node.selection_set, times * size)


def _page_size(name, args, needed):
    sizes = [args[bound] for bound in ("first", "last") if bound in args]
    if len(sizes) == 2:
        raise error(
            "INVALID_PAGINATION",
            f"Passing both `first` and `last` to the `{name}` connection is not supported.",
        )
    if not sizes and needed:
        words = f"You must provide a `first` or `last` value to properly paginate the `{name}` connection."
        raise error("MISSING_PAGINATION_BOUNDARIES", words)
    size = sizes[0] if sizes else 1
    if size not in range(1, MAX_PAGE + 1):
        words = (
            f"Requesting {size} records on the `{name}` connection is outside the limit of 1 to {MAX_PAGE}."
        )
        raise error("EXCESSIVE_PAGINATION", words)
    return size
