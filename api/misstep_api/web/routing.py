"""Routes that take and return msgspec Structs, and name who may call them."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, cast

import msgspec
from fastapi import APIRouter, Depends, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from misstep_api.web.access import Access, Gate
from misstep_api.wiring import Services
from misstep_storage.contract import BadRequest

MAX_JSON_BODY_BYTES = 1024 * 1024


async def _services(request: Request) -> Services:
    return cast(Services, request.app.state.services)


ServicesDep = Annotated[Services, Depends(_services)]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most items to return.")]
Cursor = Annotated[str | None, Query(max_length=1000, description="`next` from the previous reply.")]


class Operation(NamedTuple):
    """What the OpenAPI document needs to know of a route."""

    method: str
    path: str
    body_type: Any
    reply_type: Any


class Router:
    """Declares routes. Pass other options as to FastAPI.

    A parameter annotated with a Struct is the JSON body. The return value is sent as JSON unless it
    is a `Response`. A plain `def` runs in a thread.
    """

    def __init__(self, tag: str, prefix: str = "/api/v1") -> None:
        self.routes = APIRouter(prefix=prefix, tags=[tag])
        self.operations: list[Operation] = []

    def get[F: Callable[..., Any]](
        self, path: str, *, access: Access = "read", **options: Any
    ) -> Callable[[F], F]:
        return functools.partial(self._add, "get", path, access, options)

    def post[F: Callable[..., Any]](
        self, path: str, *, access: Access = "admin", **options: Any
    ) -> Callable[[F], F]:
        return functools.partial(self._add, "post", path, access, options)

    def delete[F: Callable[..., Any]](
        self, path: str, *, access: Access = "admin", **options: Any
    ) -> Callable[[F], F]:
        return functools.partial(self._add, "delete", path, access, options)

    def _add[F: Callable[..., Any]](
        self, method: str, path: str, access: Access, options: dict[str, Any], function: F
    ) -> F:
        signature = inspect.signature(function, eval_str=True)
        body_type, parameters = None, []
        for parameter in signature.parameters.values():
            if isinstance(parameter.annotation, msgspec.StructMeta):
                body_type = parameter.annotation
                parameter = parameter.replace(annotation=Annotated[Any, Depends(_body_reader(body_type))])
                options = {"max_body_size": MAX_JSON_BODY_BYTES, **options}
            parameters.append(parameter)
        endpoint = _encoded(function, options.get("status_code", 200))
        endpoint.__signature__ = inspect.Signature(parameters)
        self.routes.add_api_route(
            path,
            endpoint,
            methods=[method.upper()],
            response_model=None,
            dependencies=[Depends(_key_check(access))],
            **{"operation_id": function.__name__, **options},
        )
        reply_type = signature.return_annotation
        if inspect.isclass(reply_type) and issubclass(reply_type, Response):
            reply_type = None
        self.operations.append(Operation(method, self.routes.prefix + path, body_type, reply_type))
        return function


def _encoded(function: Callable[..., Any], status_code: int) -> Any:
    def encode(reply: Any) -> Response:
        if isinstance(reply, Response):
            return reply
        return Response(msgspec.json.encode(reply), status_code, media_type="application/json")

    async def endpoint(**arguments: Any) -> Response:
        if inspect.iscoroutinefunction(function):
            return encode(await function(**arguments))
        return await run_in_threadpool(lambda: encode(function(**arguments)))

    endpoint.__name__, endpoint.__doc__ = function.__name__, function.__doc__
    return endpoint


def _body_reader(body_type: Any) -> Callable[[Request], Any]:
    async def read(request: Request) -> Any:
        try:
            return msgspec.json.decode(await request.body() or b"{}", type=body_type)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise BadRequest(f"the request's JSON is not valid: {error}") from None

    return read


def _key_check(access: Access) -> Callable[[Request], Any]:
    async def check(request: Request) -> None:
        gate: Gate = request.app.state.gate
        if gate.required:
            await run_in_threadpool(gate.check, request, access)

    return check
