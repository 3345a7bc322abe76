import asyncio
from typing import Any

import msgspec

from pith import CodingAgent, CommandError, Model, ModelError, Plugin, Question
from pith.events import State
from pith.models.connect import Connector
from pith.models.probe import summary
from pith.models.settings import ModelSettings

PLUGIN = Plugin("model_commands", "`/model` and `/think`.", stage="model")


def setup(agent: CodingAgent) -> None:
    started = False

    def announce_a_change(model: Model) -> Model:
        if started:
            agent.emit(State("model", model.info.name))
        return model

    agent.wrap_model(announce_a_change)

    @agent.on("session_start")
    def announce() -> None:
        nonlocal started
        started = True
        agent.emit(State("model", agent.model.info.name))

    @agent.command("/model")
    async def model(name: str) -> str:
        """Continue with another model: /model NAME, or choose from those available."""
        chosen = name
        connector = Connector(agent.settings, agent.variables, agent.workspace.folders, known=agent.providers)
        if not chosen:
            found = {one.label: one.name for one in await asyncio.to_thread(connector.candidates)}
            now = f"The model is {summary(agent.model.info)}."
            answer = await agent.ask(Question(f"{now} Which now?", tuple(found))) if found else None
            if not answer or not (chosen := found.get(answer.option) or answer.text.strip()):
                return "\n".join([now, *(f"  {label}" for label in found), "Change it with /model NAME."])
        try:
            agent.use_model(await asyncio.to_thread(agent.connect, chosen))
        except ModelError as error:
            raise CommandError(str(error)) from None
        if not name:
            connector.remember(chosen)
        return f"Using {summary(agent.model.info)}."

    @agent.command("/think")
    def think(effort: str) -> str:
        """Set how much the model reasons: off, low, medium, high, a budget in tokens, or auto."""
        if effort:
            given: Any = None if effort.lower() == "auto" else effort.lower()
            try:
                agent.settings.think = msgspec.convert({"think": given}, ModelSettings, strict=False).think
            except msgspec.ValidationError:
                raise CommandError("/think takes off, low, medium, high, a number of tokens, or auto.") from None
        info = agent.model.info
        unable = f" {info.name} does not reason, so this has no effect." if info.thinking is False else ""
        return f"Thinking: {agent.settings.think or 'auto'}.{unable}"
