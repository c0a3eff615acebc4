"""The service's settings, from the environment."""

import ipaddress
import re
from pathlib import Path
from typing import Any

import platformdirs
from pydantic import Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from leanfit.errors import InputError


class Settings(BaseSettings):
    """`home` is LEANFIT_HOME, and so on. Addresses may hold passwords, so they are never shown."""

    model_config = SettingsConfigDict(env_prefix="LEANFIT_", env_ignore_empty=True, frozen=True)

    home: Path = Field(default_factory=lambda: platformdirs.user_data_path("leanfit"))
    database_url: str | None = Field(None, repr=False)
    broker_url: str | None = Field(None, repr=False)
    token: SecretStr | None = None
    server: str | None = None
    """Where `leanfit jobs` finds the service."""
    public_url: str | None = None
    """The service's address in links, where users reach it through a proxy or by another name."""

    def __init__(self, **given: Any) -> None:
        super().__init__(**given)  # an error in a validator would be wrapped in pydantic's own
        if self.public_url and not re.fullmatch(r"https?://[^\s/?#@]+", self.public_url):
            raise InputError("LEANFIT_PUBLIC_URL must look like https://HOST or http://HOST:PORT, with no path.")

    @field_validator("public_url")
    @classmethod
    def _without_slash(cls, url: str | None) -> str | None:
        return url and url.rstrip("/")

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().absolute()

    def make_home(self) -> Path:
        """The data folder, which is made for its owner alone if it is missing."""
        try:
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f'Cannot make the folder "{self.home}": {error.strerror}. Set LEANFIT_HOME.') from None
        return self.home


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
