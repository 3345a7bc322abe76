from pith import CodingAgent, Effects, Plugin, Question, ToolError

PLUGIN = Plugin("ask", "The `ask` tool, with which the model puts a question to you.", stage="tools", after=["browser"])
NOBODY = "Nobody is there to answer. Take the likeliest reading, and say in your answer what you assumed."


def setup(agent: CodingAgent) -> None:
    if agent.parent:  # the user has not seen a sub-agent's task, so its questions would make no sense
        return

    @agent.tool(effects=lambda **_: Effects(read_only=True, alone=True))
    async def ask(question: str, options: list[str] | None = None) -> str:
        """Ask the user, when the request is ambiguous and the files cannot settle it.

        Args:
            options: a few short answers to choose from; the user may also give another
        """
        if not question.strip():
            raise ToolError("The question is empty. Say what you need to know.")
        choices = dict.fromkeys(" ".join(option.split()) for option in options or () if option.strip())
        answer = await agent.ask(Question(question.strip(), tuple(choices)))
        if answer is None:
            return NOBODY
        words = " ".join(filter(None, (answer.option, answer.text)))
        return f"The user answered: {words}" if words else "The user gave no answer. Use your own judgement."
