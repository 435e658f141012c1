"""What the page of one setup shows."""

from dataclasses import dataclass

from procam.benchmark.report.images import Image, Images
from procam.benchmark.report.ranking import Ranking, Standing
from procam.benchmark.results.picture_files import Key

BEFORE = "uncompensated"


@dataclass(frozen=True)
class Shot:
    name: str
    frame: Image
    standing: Standing | None = None
    error: Image | None = None
    projected: Image | None = None
    patterns: Image | None = None


@dataclass(frozen=True)
class Gallery:
    """One protocol on one setup."""

    ranking: Ranking
    wanted: Shot | None
    surface: Shot | None
    methods: list[Shot]
    """In the ranking's order."""

    @property
    def shots(self) -> list[Shot]:
        return [shot for shot in (self.wanted, self.surface, *self.methods) if shot]

    @property
    def before(self) -> Shot:
        """Where the slider's left side starts."""
        plain = (shot for shot in self.methods[1:] if shot.name == BEFORE)
        return next(plain, self.shots[0])


def gallery(ranking: Ranking, images: Images) -> Gallery:
    [setup], protocol, board = ranking.setups, ranking.protocol, ranking.board
    methods = []
    for standing in ranking.standings:
        sources, method = standing.entrant.sources, standing.entrant.first.method
        key = Key("frame", setup, protocol, method)
        if not standing.fault and (frame := images.find(sources, key)):
            error = images.find(sources, key._replace(kind="error"))
            projected = images.find(sources, key._replace(kind="projected"))
            patterns = images.find(sources, Key("patterns", method=method))
            methods.append(Shot(standing.entrant.name, frame, standing, error, projected, patterns))

    def shared(name: str, key: Key) -> Shot | None:
        image = images.find(board.sources, key)
        return Shot(name, image) if image else None

    is_true = board.first.origin == "synthetic"
    layer = f"{'true' if is_true else 'reference'} {protocol}"
    wanted = {"closed-loop": "desired", "surrogate": "true input"}.get(protocol, layer)
    surface = shared("surface", Key("surface", setup)) if protocol == "closed-loop" else None
    return Gallery(ranking, shared(wanted, Key("frame", setup, protocol)), surface, methods)
