"""`followspot trax`: the tracker's side of the protocol that the VOT toolkit speaks."""

from pathlib import Path
from typing import Any

from followspot_cli.console import CommandError, load_trackers
from followspot_cli.options import Seed, TrackerName, TrackerSettings, Weights, parse_settings


def trax(
    tracker: TrackerName = None,
    seed: Seed = 0,
    settings: TrackerSettings = None,
    weights: Weights = None,
) -> None:
    """Speak TraX, for the VOT toolkit."""
    try:
        from trax import Image, Rectangle, Region, Server, TraxStatus
    except ImportError:
        raise CommandError("this command needs the TraX library: pip install vot-trax") from None
    import followspot
    from followspot.adapters.annotations import nearest_trackable
    from followspot_client.images import decode_image

    name = tracker or followspot.DEFAULT_TRACKER
    load_trackers(name, weights=weights)
    arguments = {"seed": seed, "weights": weights, **parse_settings(settings)}

    def start(pixels: Any, region: Any) -> followspot.Tracker:
        started = followspot.create(name, **arguments)
        started.init(pixels, nearest_trackable(region.bounds(), pixels.shape[1::-1]))
        return started

    trackers: list[followspot.Tracker] = []
    identity = {"tracker_name": f"followspot-{name}", "multiobject": True}
    with Server([Region.RECTANGLE], [Image.PATH], **identity) as server:
        while (request := server.wait()).type != TraxStatus.QUIT:
            path = Path(request.image["color"].path())
            pixels = decode_image(path.read_bytes(), str(path))
            if request.type == TraxStatus.INITIALIZE:
                trackers.clear()
            for running in trackers:
                running.update(pixels)
            trackers += [start(pixels, region) for region, _ in request.objects or []]
            results = [running.result for running in trackers]
            server.status(
                [(Rectangle.create(*found.box), {"confidence": found.score}) for found in results]
            )
