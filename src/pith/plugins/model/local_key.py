from pith import CodingAgent, Model, Plugin

PLUGIN = Plugin("local_key", "Masks the key of the server that pith runs itself.", stage="model")


def setup(agent: CodingAgent) -> None:
    known: set[str] = set()

    def mask(model: Model) -> Model:
        if model.info.name.startswith("local:") and (key := getattr(agent.bare_model, "key", "")) and key not in known:
            known.add(key)
            agent.filter.add(lambda text: text.replace(key, "[the local server's key]"))
        return model

    if not agent.parent:
        agent.wrap_model(mask)
