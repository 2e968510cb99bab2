"""One look around a pose, with every proposal in it weighed."""

from dataclasses import dataclass
from typing import NamedTuple

from followspot.box import Box
from followspot.fused import odds
from followspot.fused.learned import Opinion, Opinions
from followspot.fused.model import Model
from followspot.fused.pose import Pose
from followspot.fused.proposer import Proposal, Survey
from followspot.fused.verifier import Evidence
from followspot.fused.view import View
from followspot.picture import Picture

UNBROKEN_STEPS = 12
"""For how long a peak that is no longer tracked can still count as the one being followed."""
_SURE_SCORE, _UNSURE_SCORE = 0.93, 0.8
_FRAMES_PER_CHECK = 4
# The network is sure of look-alikes too, so only its very highest log-odds speak for identity.
_NETWORK_IDENTITY_OFFSET = 6
# With weights, nothing is adopted that the network has not seen.
_UNCONFIRMED_LOG_ODDS = 0.5


class Candidate(NamedTuple):
    """A proposal, weighed.

    Attributes:
        rival: the best other peak in the same view.
        checked: whether the verifier looked at it, or its evidence was carried over.
        question: the model in `odds` that gave `log_odds`.
        identity: the log-odds by appearance alone.
        resemblance: the trusted match, as a share of the target's usual one.
    """

    pose: Pose
    view: View
    rival: Pose | None
    evidence: Evidence
    checked: bool
    opinion: Opinion | None
    clues: odds.Clues
    question: str
    log_odds: float
    identity: float
    resemblance: float


@dataclass
class Judge:
    """Lives for one frame.

    Attributes:
        score: the last frame's.
        network_due: whether this is one of the frames on which the network runs anyway.
    """

    model: Model
    picture: Picture
    expected: Pose
    score: float
    frame_number: int
    network_due: bool

    def near(self, use_network: bool) -> list[Candidate]:
        """Candidates around the expected pose. The first is the eager filter's best peak."""
        model = self.model
        survey = model.proposer.survey(self.picture, self.expected, trusted=False)
        poses = survey.peaks(trusted=False, count=3)
        if model.unseen_steps or model.health < 0.5:
            (other,) = survey.peaks(trusted=True, count=1)
            if all(other.distance(pose) > 0.4 for pose in poses):
                poses.append(other)
        proposals = [survey.assess(pose) for pose in poses]
        chosen = [proposals[0], *self._plausible(proposals[1:], proposals[0])]
        last = Evidence(*model.last_evidence.tolist())
        match = proposals[0].match
        sure = self.score > _SURE_SCORE and match > 0.75 * last.match
        unsure = self.score < _UNSURE_SCORE
        network = (
            use_network
            and model.learned
            and (self.network_due or unsure or match < 0.6 * last.match)
        )
        if sure and not network and len(chosen) == 1 and self.frame_number % _FRAMES_PER_CHECK:
            carried = Evidence(*proposals[0][1:], *last[2:])
            return [
                self._weigh(proposals[0], proposals, survey, carried, None, True, checked=False)
            ]
        opinions = (
            self._ask_network(survey, chosen, wide=unsure or match < 0.2) if network else None
        )
        return self._examine(survey, chosen, proposals, opinions, local=True)

    def far(self, around: Pose, use_network: bool) -> list[Candidate]:
        """Candidates around any other pose, by the trusted filter."""
        survey = self.model.proposer.survey(self.picture, around, trusted=True)
        proposals = [survey.assess(pose) for pose in survey.peaks(trusted=True, count=3)]
        chosen = self._plausible(proposals, proposals[0])
        opinions = (
            self._ask_network(survey, chosen, wide=True)
            if use_network and self.model.learned
            else None
        )
        return self._examine(survey, chosen, proposals, opinions, local=False) if chosen else []

    def _plausible(self, proposals: list[Proposal], best: Proposal) -> list[Proposal]:
        usual = self.model.verifier.usual_evidence.trusted_match
        bar = max(0.6 * best.trusted_match, 0.35 * usual)
        return [p for p in proposals if p.trusted_match > bar and self._outside(p.pose) < 0.5]

    def _outside(self, pose: Pose) -> float:
        box = pose.box
        inside = box.intersection(Box(0, 0, *self.picture.size_wh))
        return 1 - inside.w * inside.h / (box.w * box.h)

    def _ask_network(self, survey: Survey, chosen: list[Proposal], wide: bool) -> Opinions:
        """The network's own best box joins `chosen`, unless the filter has proposed it."""
        assert self.model.learned
        around, correction = survey.view.pose, self.model.correction
        opinions = self.model.learned.look(self.picture, around.corrected(correction).box, wide)
        pose, log_odds, _ = opinions.near(around.corrected(correction), reach=1)
        pose = around.at(pose.x, pose.y).shifted(*-correction[:2])
        if log_odds > 1 and all(p.pose.distance(pose) > 0.5 for p in chosen):
            chosen.append(survey.assess(pose))
        return opinions

    def _examine(
        self,
        survey: Survey,
        chosen: list[Proposal],
        peaks: list[Proposal],
        opinions: Opinions | None,
        local: bool,
    ) -> list[Candidate]:
        candidates = []
        examined = self.model.verifier.examine(self.picture, survey.view, chosen)
        for proposal, evidence in zip(chosen, examined, strict=True):
            opinion = (
                opinions.near(proposal.pose.corrected(self.model.correction), reach=0.25)
                if opinions
                else None
            )
            close = opinion is not None and self.expected.distance(proposal.pose) < 0.6
            followed = local and self.model.unbroken and (proposal is chosen[0] or close)
            candidates.append(self._weigh(proposal, peaks, survey, evidence, opinion, followed))
        return candidates

    def _weigh(
        self,
        proposal: Proposal,
        peaks: list[Proposal],
        survey: Survey,
        evidence: Evidence,
        opinion: Opinion | None,
        followed: bool,
        checked: bool = True,
    ) -> Candidate:
        model, pose = self.model, proposal.pose
        usual = model.verifier.usual_evidence
        others = [peak for peak in peaks if peak.pose.distance(pose) > 0.3]
        context = odds.Context(
            volatility=model.volatility,
            rival_match=max((peak.match for peak in others), default=0),
            rival_trusted_match=max((peak.trusted_match for peak in others), default=0),
            distance=self.expected.distance(pose),
            unseen_steps=model.unseen_steps,
            support=model.lead.support if followed or model.lead.pose.distance(pose) < 0.6 else 0,
            outside=self._outside(pose),
            network=opinion.log_odds if opinion else 0,
            rival_network=opinion.best_log_odds if opinion else 0,
        )
        clues = odds.gather(evidence, usual, Evidence(*model.last_evidence.tolist()), context)
        question = ("hold" if followed else "regain") + ("_with_network" if opinion else "")
        log_odds = odds.log_odds(question, clues)
        if not followed and context.distance < 0.5 and 0 < model.unseen_steps < UNBROKEN_STEPS:
            # What has just been let go is not taken back unless it could also be held.
            log_odds = min(log_odds, odds.log_odds(question.replace("regain", "hold"), clues) + 1.5)
        identity = odds.log_odds("identity", clues)
        if opinion:
            identity = max(identity, opinion.log_odds - _NETWORK_IDENTITY_OFFSET)
        if followed and not model.confirmed:
            # The eager filter soon matches whatever it was put on, so the long memory decides.
            log_odds = min(log_odds, identity + 2.0)
        if model.learned and not opinion and (model.unseen_steps or not followed):
            log_odds = min(log_odds, _UNCONFIRMED_LOG_ODDS)
        rival = next((peak.pose for peak in others if peak.pose.distance(pose) > 0.5), None)
        resemblance = min(evidence.trusted_match / max(usual.trusted_match, 0.05), 2)
        return Candidate(
            pose,
            survey.view,
            rival,
            evidence,
            checked,
            opinion,
            clues,
            question,
            log_odds,
            identity,
            resemblance,
        )
