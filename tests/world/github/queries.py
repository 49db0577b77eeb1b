"""Runs a GraphQL call against GitHub's published schema."""

import functools

from graphql import (
    GraphQLError,
    GraphQLInt,
    ValidationRule,
    build_schema,
    execute_sync,
    get_operation_ast,
    parse,
    validate,
)

from tests.world.github import fields
from tests.world.github.cost import Cost
from tests.world.github.faults import went_wrong
from tests.world.github.pulls import Pull
from tests.world.github.wire import Response
from tests.world.tools import schema_path

# GitHub does not say how many extra points a time-out costs.
TIMEOUT_POINTS = 10


@functools.cache
def schema():
    # GitHub types `databaseId` as Int, and sends values past its 32 bits.
    GraphQLInt.coerce_output_value = int
    # The schema breaks a few rules of the specification. Queries are validated all the same.
    return build_schema(schema_path().read_text(encoding="utf-8"), assume_valid=True, no_location=True)


@functools.cache
def _compile(query, missing):
    class Missing(ValidationRule):
        def enter_field(self, node, _key, _parent, _path, ancestors):
            owner, name = str(self.context.get_parent_type()), node.name.value
            if f"{owner}.{name}" in missing:
                path = [above.name.value for above in (*ancestors, node) if getattr(above, "name", None)]
                details = {"extensions": {"code": "undefinedField", "typeName": owner, "fieldName": name}}
                words = f"Field '{name}' doesn't exist on type '{owner}'"
                self.report_error(GraphQLError(words, node, path=path, extensions=details))

    document = parse(query)
    return document, validate(schema(), document) or validate(schema(), document, [Missing])


class _TimedOut(Exception):
    pass


def answer(github, call, fault):
    try:
        data, errors = _execute(github, call, fault)
    except GraphQLError as error:
        data, errors = None, [error]
    except _TimedOut:
        github.budgets["graphql"].charge(call, call.cost + TIMEOUT_POINTS)
        return went_wrong(github.timeout_status)
    body = {} if data is None else {"data": data}
    return Response(200, body | ({"errors": [_format(error) for error in errors]} if errors else {}))


def _execute(github, call, fault):
    document, errors = _compile(call.json.get("query", ""), frozenset(github.missing_fields))
    if errors:
        return None, errors
    name, variables = call.json.get("operationName"), call.json.get("variables") or {}
    if not (operation := get_operation_ast(document, name)):
        raise GraphQLError(f'No operation named "{name}"' if name else "An operation name is required")
    cost = Cost(schema(), document, operation, variables)
    github.budgets["graphql"].charge(call, cost.points)
    if sum(isinstance(github.nodes.get(id), Pull) for id in cost.ids) > github.max_pulls:
        raise _TimedOut
    result = execute_sync(
        schema(),
        document,
        context_value=fields.Context(github, cost.points, cost.nodes, fault),
        variable_values=variables,
        operation_name=name,
        field_resolver=fields.resolve_field,
        type_resolver=fields.resolve_type,
    )
    for error in result.errors or ():
        # A field that the fake lacks must fail the test, not pass for one of GitHub's own errors.
        if error.path and not isinstance(error.original_error, GraphQLError):
            raise NotImplementedError(f"The fake cannot answer {error.path}") from error.original_error
    return result.data, result.errors


def _format(error):
    formatted = dict(error.formatted)
    return formatted.pop("extensions", {}) | formatted
