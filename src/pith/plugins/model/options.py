from pith import CodingAgent, Plugin, Request

PLUGIN = Plugin("options", "Sends `think`, `max_output` and `sampling` with each request.", stage="model")


def setup(agent: CodingAgent) -> None:
    @agent.on("before_request")
    def choose(request: Request) -> Request:
        return agent.settings.applied_to(request)
