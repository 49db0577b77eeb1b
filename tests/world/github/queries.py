"""Runs a GraphQL call against GitHub's published schema."""

import functools

from graphql import (
    GraphQLError,
    GraphQLInt,
    build_schema,
    execute_sync,
    get_operation_ast,
    parse,
    validate,
)

from tests.world.github import fields
from tests.world.github.cost import Cost
from tests.world.github.wire import Response
from tests.world.tools import schema_path


@functools.cache
def schema():
    # GitHub types `databaseId` as Int, and sends values past its 32 bits.
    GraphQLInt.coerce_output_value = int
    # The schema breaks a few rules of the specification. Queries are validated all the same.
    return build_schema(schema_path().read_text(encoding="utf-8"), assume_valid=True, no_location=True)


@functools.cache
def _compile(query):
    document = parse(query)
    return document, validate(schema(), document)


def answer(github, call, broken_field):
    try:
        data, errors = _execute(github, call, broken_field)
    except GraphQLError as error:
        data, errors = None, [error]
    body = {} if data is None else {"data": data}
    return Response(200, body | ({"errors": [_format(error) for error in errors]} if errors else {}))


def _execute(github, call, broken_field):
    document, errors = _compile(call.json.get("query", ""))
    if errors:
        return None, errors
    name, variables = call.json.get("operationName"), call.json.get("variables") or {}
    if not (operation := get_operation_ast(document, name)):
        raise GraphQLError(f'No operation named "{name}"' if name else "An operation name is required")
    cost = Cost(schema(), document, operation, variables)
    github.budgets["graphql"].charge(call, cost.points)
    result = execute_sync(
        schema(),
        document,
        context_value=fields.Context(github, cost.points, cost.nodes, broken_field),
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
