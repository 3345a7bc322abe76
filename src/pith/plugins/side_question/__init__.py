"""`/btw`: a question about the session that neither joins its history nor holds up its turn."""

from msgspec.structs import replace

from pith import CodingAgent, CommandError, Plugin, Reply, Result, UserMessage

PLUGIN = Plugin("side_question", "`/btw` asks a question on the side.", stage="extensions", after=["commands"])
TASK = (
    "The user has a side question. Answer it briefly, in plain text, from what you already know. "
    "You cannot call tools for it, so say if you would have to look. Do not go on with the task.\n\n{question}"
)


def setup(agent: CodingAgent) -> None:
    @agent.command("/btw", fallback=True)
    async def ask(question: str) -> str:
        """Ask a side question, which stays out of the history: /btw QUESTION"""
        if not question:
            raise CommandError("Put the question after it, such as: /btw which file holds the parser?")
        # At the end of the session's own prompt, so that the server keeps its cache.
        request = agent.settings.applied_to(agent.context.request())
        last = next((message for message in reversed(request.messages) if isinstance(message, Reply)), Reply())
        answered = {message.call_id for message in request.messages if isinstance(message, Result)}
        # Providers reject a call that has no result.
        pending = [Result(call.id, call.name, "(not finished yet)") for call in last.calls if call.id not in answered]
        messages = (*request.messages, *pending, UserMessage(TASK.format(question=question)))
        reply = await agent.consult(replace(request, messages=messages, may_call=False))
        if not reply.text.strip():
            raise CommandError("The model gave no answer. If it needs its tools for this, ask without /btw.")
        return reply.text.strip()
