"""The template engine and the style sheet that the report and the web pages share."""

import base64
import hashlib
from functools import cache
from importlib.resources import files

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from leanfit.report import decision, summary
from leanfit.report.labels import percent, sentence_case, to_within
from leanfit.report.template_cache import TemplateCache
from leanfit.spec.messages import worded

_SHEETS = files("leanfit.report") / "templates"
STYLE = "".join((_SHEETS / name).read_text("utf-8") for name in ("base.css", "report.css"))


@cache
def make_environment(package: str) -> Environment:
    """For the templates of `package` and the report's. Every value is escaped, so a user's text stays text."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("leanfit.report")]),
        bytecode_cache=TemplateCache(),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=summary.number,
        to_within=to_within,
        sentence=sentence_case,
        commas="{:,}".format,
        percent=percent,
        worded=worded,
    )
    environment.globals.update(
        say=summary,
        decision=decision,
        style=Markup(STYLE),
        style_hash=base64.b64encode(hashlib.sha256(STYLE.encode()).digest()).decode(),
    )
    return environment
