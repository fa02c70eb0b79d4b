"""The entry point. A subcommand is imported only when it runs, so that taking the agent off is instant."""

import importlib
from typing import Any

import click

from gateway.errors import UserError

SUMMARIES = {
    "demo": "Watch a reckless agent fail to break a simulated turbine.",
    "simulate": "Serve a simulated plant over OPC UA.",
    "init": "Print a plant file, for a bundled plant or from a server's tags.",
    "check": "Validate a plant file and its tags, without writing to the plant.",
    "certificate": "Make the gateway's OPC UA client certificate.",
    "serve": "Run the gateway.",
    "status": "Show who is in control, and why.",
    "mode": "Switch between observe, backup and active.",
    "surprise": "Accept or discard the data set aside after a surprise.",
    "token": "Issue, list and revoke named operator tokens.",
    "run": "Drive the plant through the gateway with an agent or a policy.",
    "explore": "Explore the plant safely, level by level.",
    "train": "Learn a policy or a backup from the journal.",
    "import": "Add historian exports to the journal.",
    "exclude": "Keep a span of the journal out of learning.",
    "export": "Write the journal's transitions as CSV, JSON Lines or Parquet.",
    "audit": "Verify the journal and report on it.",
    "archive": "Move old steps into a journal of their own.",
    "reproduce": "Set the papers' tables and figures beside ours.",
}


class Refusal(click.ClickException):
    exit_code = 2


class Gateway(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(SUMMARIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in SUMMARIES:
            return None
        module = "import_" if cmd_name == "import" else cmd_name
        command: click.Command = importlib.import_module(f"gateway.cli.{module}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(SUMMARIES.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise Refusal(str(error)) from error
        except BrokenPipeError:
            raise  # click ends quietly when a reader such as `head` has left
        except OSError as error:
            raise Refusal(str(error)) from error


@click.group(cls=Gateway, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="safety-gateway")
def main() -> None:
    """A learned safety shield between a reinforcement-learning agent and a plant on OPC UA."""
