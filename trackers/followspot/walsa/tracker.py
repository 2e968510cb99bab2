"""WALSA: Algorithm 2 of the paper."""

import math
from dataclasses import dataclass, field

import cv2
import numpy as np

from followspot.box import Box
from followspot.clock import Tick
from followspot.features.patches import FeatureMap, centred
from followspot.picture import Picture
from followspot.presence import probability
from followspot.state import within
from followspot.tracker import Insight, Tracker
from followspot.walsa import memory
from followspot.walsa.descriptors import gradient_map, intensity_map
from followspot.walsa.memory import History
from followspot.walsa.patch_model import CONTEXT_SPAN, PATCHES, TEMPLATES, Coding, PatchModel
from followspot.walsa.screen import CELLS, Screen
from followspot.walsa.screen import T as ST
from followspot.walsa.settings import WalsaSettings

T = dict(
    res=128,
    peaks=3,
    rival=0.5,
    prior=1.2,
    wscreen=0.5,
    temp=0.02,
    pos=0.015,
    vel=0.5,
    off=0.75,
    every=2,
    a=8.0,
    b=0.4,
    roam=1,
    gain=1.0,
    ell=0.5,
    trate=0.03,
    mix=0.0,
    tev=2,
)


@dataclass
class Model:
    patches: PatchModel
    history: History
    screen: Screen | None
    thumbnails: np.ndarray = field(default_factory=lambda: np.zeros((TEMPLATES, 32, 32), np.uint8))
    reference: np.ndarray = within(0, 1e3, default_factory=lambda: np.zeros(PATCHES, np.float32))
    weights: np.ndarray = within(0, 1, default_factory=lambda: np.full(PATCHES, 1 / 9, np.float32))
    motion_xy: np.ndarray = within(-1e6, 1e6, default_factory=lambda: np.zeros(2))
    usual: np.ndarray = within(0, 1e3, default_factory=lambda: np.zeros(2))
    learned: int = within(0, 2**62, default=0)


class WalsaTracker(Tracker[WalsaSettings, Model]):
    name = "walsa"
    settings_type = WalsaSettings

    def inspect(self) -> Insight:
        return Insight(self.model.thumbnails.copy(), self.model.weights.reshape(3, 3).copy())

    def _blank_model(self) -> Model:
        s = self.settings
        screened = s.search == "screened"
        background = 4 if s.spatial_context and s.scoring == "aligned" else 0
        patches = PatchModel.blank("gradients" if screened else "intensity", background=background)
        return Model(patches, History.blank(1024), Screen.blank() if screened else None)

    def _restored(self) -> None:
        self.model.patches.rebuild()

    def _search_area(self):
        box = self.track.box
        if self.model.screen:
            area = self.model.screen.window(box)
            return area.grown(1.3), 128 / min(area.w, area.h)
        return self._area(box), 48 / min(box.w, box.h)

    def _area(self, box):
        m = 8 * self.settings.position_sigma_px
        return Box.around(*box.center_xy, 2.5 * box.w + m, 2.5 * box.h + m)

    def _features(self, picture, box):
        if self.model.screen:
            return gradient_map(picture, self.model.screen.window(box), (T["res"],) * 2)
        area = self._area(box)
        return intensity_map(
            picture,
            area,
            (min(256, round(area.w * 48 / box.w)), min(256, round(area.h * 48 / box.h))),
        )

    def _start(self, picture: Picture, box: Box) -> None:
        m = self.model
        if m.screen:
            m.screen.fit_window(box)
        f = self._features(picture, box)
        if m.screen:
            m.screen.learn(f, box, 1.0, 10)
        m.patches.templates[:] = f.views(centred(box), m.patches.side)
        m.thumbnails[:] = picture.crop_grey(box, (32, 32))
        self._learn(picture, f, box)

    @property
    def _sigma(self):
        return self.settings.weight_sigma if self.settings.patch_weighting else math.inf

    def _score(self, f, boxes):
        p, s = self.model.patches, self.settings
        if s.scoring == "aligned":
            return p.code(f.views(boxes, p.side)).likeness(self._sigma)
        out = []
        for start in range(0, len(boxes), 32):
            b = boxes[start : start + 32]
            if s.spatial_context:
                c = p.code_with_context(
                    f.views(b * (1, 1, CONTEXT_SPAN, CONTEXT_SPAN), p.side * 3 // 2)
                )
                d = np.linalg.norm(c.pooled(self._sigma) - self.model.reference, axis=-1)
                out.append(d[:, 1:].sum(1) - d[:, 0])
            else:
                out.append(
                    -np.linalg.norm(
                        p.code(f.views(b, p.side)).pooled(self._sigma) - self.model.reference,
                        axis=-1,
                    )
                )
        return np.concatenate(out)

    def _draw(self, box, n, sx, sy, rng):
        z = rng.standard_normal(((n + 1) // 2, 4))
        z = np.concatenate((z, -z))[:n]
        s, a = z[:, 2] * self.settings.scale_sigma, z[:, 3] * self.settings.aspect_sigma
        x, y = box.center_xy
        return np.column_stack(
            (x + sx * z[:, 0], y + sy * z[:, 1], box.w * np.exp(s + a), box.h * np.exp(s - a))
        )

    def _look(self, picture, box, rng, prior):
        m = self.model
        f = self._features(picture, box)
        r = m.screen.response(f, box)
        o = (np.arange(CELLS) - CELLS // 2) / (CELLS / 2)
        g = np.exp(-(o**2) / (2 * prior**2)).astype(np.float32)
        rp = r * np.outer(g, g)
        ys, xs = np.nonzero(rp >= cv2.dilate(rp, np.ones((5, 5), np.uint8)))
        order = np.argsort(-rp[ys, xs], kind="stable")[: T["peaks"]]
        cands, vals = [], []
        for i in order:
            y, x = ys[i], xs[i]
            if cands and rp[y, x] <= T["rival"] * vals[0]:
                break
            d = []
            for a, b in (
                (r[y, x - 1], r[y, (x + 1) % CELLS]),
                (r[y - 1, x], r[(y + 1) % CELLS, x]),
            ):
                c = 2 * r[y, x] - a - b
                d.append(min(max(0.5 * (b - a) / c, -0.5), 0.5) if c > 1e-9 else 0)
            cands.append(
                box.moved(
                    (x + d[0] - CELLS // 2) * f.area.w / CELLS,
                    (y + d[1] - CELLS // 2) * f.area.h / CELLS,
                )
            )
            vals.append(float(rp[y, x]))
        k = 0
        if len(cands) > 1:
            k = int(
                np.argmax(
                    self._score(f, np.concatenate([centred(c) for c in cands]))
                    + T["wscreen"] * np.array(vals)
                )
            )
        c = cands[k]
        boxes = self._draw(c, self.settings.particles, T["pos"] * c.w, T["pos"] * c.h, rng)
        sc = self._score(f, boxes)
        w = np.exp((sc - sc.max()) / (T["ell"] * sc.std() + 1e-6))
        e = (boxes * w[:, None]).sum(0) / w.sum()
        e[2:] = (c.w, c.h) * (e[2:] / (c.w, c.h)) ** T["gain"]
        return f, Box.around(*e), np.array((float(sc.max()), max(vals[k], 0)))

    def _advance(self, picture: Picture, tick: Tick) -> Box:
        m, s, rng, last = self.model, self.settings, self._random(), self.track.box
        presence = self.track.presence
        if m.screen:
            was = presence.tracking
            guess = last.moved(*(m.motion_xy * tick.steps * T["vel"])).confined(picture.size_wh)
            f, box, ev = self._look(picture, guess, rng, T["prior"])

            def odds(ev):
                rel = ev / np.maximum(m.usual, 1e-3) if m.usual.any() else np.ones(2)
                return T["a"] * (rel.mean() - T["b"])

            lo = odds(ev)
            if not was and T["roam"]:
                reach = min(1 + presence.unseen_s * 3, 50) * f.area.mean_side / 2
                x, y = last.center_xy
                W, H = picture.size_wh
                far = Box.around(
                    rng.uniform(max(x - reach, 0), min(x + reach, W)),
                    rng.uniform(max(y - reach, 0), min(y + reach, H)),
                    last.w,
                    last.h,
                )
                f2, b2, ev2 = self._look(picture, far, rng, 10)
                if odds(ev2) - T["roam"] > lo:
                    f, box, ev, lo = f2, b2, ev2, odds(ev2) - T["roam"]
            self.debug = (*ev, *m.usual)
            box = box.confined(picture.size_wh)
            if not presence.judge(probability(lo), tick):
                m.motion_xy *= 0.9
                return guess if presence.status == "occluded" else last
            m.usual += (T["trate"] if m.usual.any() else 1) * (np.minimum(ev, 1e3) - m.usual)
            if was:
                m.motion_xy += 0.5 * (
                    np.subtract(box.center_xy, last.center_xy) / tick.steps - m.motion_xy
                )
            if m.learned % T["every"] == 0:
                m.screen.learn(f, box, max(ST["rate"] * T["every"], 0), ST["iters"])
        else:
            f = self._features(picture, last)
            sg = s.position_sigma_px * math.sqrt(tick.steps)
            boxes = self._draw(last, s.particles, sg, sg, rng)
            box = Box.around(*boxes[np.argmax(self._score(f, boxes))]).confined(picture.size_wh)
            like = memory.similarities(
                f.views(centred(box), 32)[0], m.patches.templates, True
            ).max()
            presence.judge(probability(8 * (like - 0.45)), tick)
        self._learn(picture, f, box)
        return box

    def _learn(self, picture, f, box):
        m, s = self.model, self.settings
        p = m.patches
        view = f.views(centred(box), p.side)[0]
        slot = None
        changed = False
        if s.temporal_context:
            m.history.record(view)
        if m.learned < TEMPLATES:
            slot, new = max(m.learned, 1) and 1, view
        elif s.temporal_context and m.learned % T["tev"] == 0:
            new = m.history.subspace.project(view.ravel(), s.error_penalty)[0].reshape(view.shape)
            rho = memory.similarities(new, p.templates, p.centre)
            if s.gate == "nearest":
                rho = rho.max()
            if np.all((rho >= s.gate_low) & (rho <= s.gate_high)):
                slot = memory.slot_to_discard(TEMPLATES, self._random())
        if len(p.background) and m.learned % 5 == 0:
            shifts = np.array(((-1, 0, 0, 0), (1, 0, 0, 0), (0, -1, 0, 0), (0, 1, 0, 0))) * (
                box.w,
                box.h,
                0,
                0,
            )
            p.background[:] = f.views(centred(box) + T["off"] * shifts, p.side)
            changed = True
        m.learned += 1
        if slot is not None:
            memory.push(p.templates, slot, new)
            memory.push(m.thumbnails, slot, picture.crop_grey(box, (32, 32)))
        if changed or slot is not None:
            p.rebuild()
        if slot is not None and s.scoring == "reference":
            m.reference = p.code(view[None]).pooled(self._sigma)[0]
