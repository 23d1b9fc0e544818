"""Cold files on S3, or a server that speaks its protocol: `MISSTEP_S3_*`."""

import contextlib
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any

from msgspec import Meta, Struct

from misstep_storage.contract import BadRequest, StoreUnavailable


class S3Settings(Struct, kw_only=True, frozen=True):
    """With no keys here, boto3 looks for credentials as it usually does."""

    url: Annotated[str, Meta(pattern="^s3://[^/]+")]
    endpoint: str | None = None
    region: str | None = None
    access_key: str | None = None
    secret_key: str | None = None
    ca_file: str | None = None


class Bucket:
    """Implements `misstep_storage.cold.objects.Objects`. boto3 is slow to start, so it waits for a call."""

    def __init__(self, settings: S3Settings) -> None:
        self._settings = settings
        self._bucket, _, prefix = settings.url.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix.strip('/')}/".lstrip("/")

    def put(self, name: str, content: bytes) -> None:
        with self._explained():
            self._client.put_object(Bucket=self._bucket, Key=self._prefix + name, Body=content)

    def get(self, name: str) -> bytes:
        with self._explained():
            return bytes(self._client.get_object(Bucket=self._bucket, Key=self._prefix + name)["Body"].read())

    def names(self, prefix: str) -> list[str]:
        with self._explained():
            pages = self._client.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket, Prefix=self._prefix + prefix
            )
            return [
                item["Key"].removeprefix(self._prefix) for page in pages for item in page.get("Contents", [])
            ]

    def delete(self, name: str) -> None:
        with self._explained():
            self._client.delete_object(Bucket=self._bucket, Key=self._prefix + name)

    @cached_property
    def _client(self) -> Any:
        import boto3
        import botocore.config

        settings = self._settings
        config = botocore.config.Config(
            connect_timeout=5,
            retries={"mode": "standard"},
            # Some servers refuse boto3's trailing checksums, and each file is read back and compared anyway.
            request_checksum_calculation="when_required",
        )
        try:
            return boto3.session.Session().client(
                "s3",
                endpoint_url=settings.endpoint,
                region_name=settings.region,
                aws_access_key_id=settings.access_key,
                aws_secret_access_key=settings.secret_key,
                verify=settings.ca_file,
                config=config,
            )
        except ValueError as error:
            raise BadRequest(f"the MISSTEP_S3_* settings are not valid: {error}") from None

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        import botocore.exceptions

        try:
            yield
        except (botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError) as error:
            raise StoreUnavailable(f"the cold tier at {self._settings.url} failed: {error}") from error
