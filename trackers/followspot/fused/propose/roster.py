"""Which proposers a tracker has."""

from followspot.fused.layers import Fitted
from followspot.fused.propose import outline_network
from followspot.fused.propose.filter import FilterProposer
from followspot.fused.propose.flow import FlowProposer
from followspot.fused.propose.nanotrack import NanoTrackProposer
from followspot.fused.propose.nanotrack_model import Network
from followspot.fused.propose.outline import OutlineProposer
from followspot.fused.propose.protocol import Proposer
from followspot.fused.settings import FusedSettings


def blank_proposers(
    settings: FusedSettings, fitted: Fitted, network: Network | None
) -> list[Proposer]:
    proposers: list[Proposer] = [FilterProposer(), FlowProposer()]
    if network:
        proposers.append(NanoTrackProposer.blank(network, settings.network_interval_frames))
    # Last, since it reads around the boxes of the others.
    if settings.outline and not settings.rigid:
        proposers.append(OutlineProposer(outline_network.Network(fitted.outline)))
    return proposers
