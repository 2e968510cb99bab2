"""What cameras and the world do to footage. Each takes the footage, a stranger's frames, and
random numbers, and leaves the first frames as they are."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from followspot import Box
from training.footage import Footage
from training.painting import Random, cut_out, paste, silhouette, texture, wander

Frames = list[np.ndarray]
Disturbance = Callable[[Footage, Frames, Random], Footage]


def envelope(random: Random, footage: Footage, rise: float, lasting: float = 0.4) -> np.ndarray:
    """0, then a rise over that many frames to 1, and unless it lasts, a fall back to 0."""
    length = len(footage) - footage.lead
    times, start = np.arange(-footage.lead, length), random.integers(3, int(length / 2.5))
    end = np.inf if random.random() < lasting else start + rise + random.uniform(2, length / 2.5)
    return np.minimum((times - start) / rise, 1 - (times - end) / rise).clip(0, 1)


def _sudden_or_slow(random: Random, longest: float) -> float:
    return 1.0 if random.random() < 0.55 else random.uniform(2, longest)


def _each(
    footage: Footage, amounts: np.ndarray, change: Callable[[np.ndarray, float], np.ndarray]
) -> Footage:
    pairs = zip(footage.frames, amounts.tolist(), strict=True)
    return footage.showing([change(frame, amount) if amount else frame for frame, amount in pairs])


def _grey(frame: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)


def known_boxes(footage: Footage) -> list[Box]:
    """Gaps take the last known box."""
    known = np.maximum.accumulate(np.arange(len(footage)) * ~np.isnan(footage.boxes[:, 0]))
    return [Box(*row) for row in footage.boxes[known].tolist()]


def _through_camera(
    footage: Footage, shifts_xy: np.ndarray, zooms_xy: np.ndarray, rolls_deg: np.ndarray
) -> Footage:
    frames, boxes = [], footage.boxes.copy()
    for number, (frame, box) in enumerate(zip(footage.frames, known_boxes(footage), strict=True)):
        linear = zooms_xy[number, :, None] * cv2.getRotationMatrix2D((0, 0), rolls_deg[number], 1)
        linear, centre = linear[:, :2], np.array(box.center_xy)
        matrix = np.column_stack((linear, centre + shifts_xy[number] - linear @ centre))
        if not np.array_equal(matrix, np.eye(2, 3)):
            frame = cv2.warpAffine(frame, matrix, footage.size_wh, borderMode=cv2.BORDER_REPLICATE)
        frames.append(frame)
        sides = np.hypot(*(linear * (box.w, box.h)).T)
        boxes[number] += np.subtract(Box.around(*centre + shifts_xy[number], *sides), box)
    return _framed(replace(footage, frames=frames, boxes=boxes))


def _framed(footage: Footage) -> Footage:
    """Count what is past the picture's edges as unseen."""
    whole = Box(0, 0, *footage.size_wh)
    inside = np.array([Box(*box).share_within(whole) for box in footage.boxes.tolist()])
    gone = np.where((inside < 0.3) & (footage.visible > 0), 1, footage.gone)
    return replace(footage, visible=footage.visible * np.nan_to_num(inside), gone=gone)


def _shifted(footage: Footage, shifts_xy: np.ndarray) -> Footage:
    return _through_camera(footage, shifts_xy, np.ones_like(shifts_xy), np.zeros(len(footage)))


def zoom_and_roll(footage: Footage, stranger: Frames, random: Random) -> Footage:
    rise = random.uniform(8, 40)
    amounts = envelope(random, footage, rise, 0.7)
    room = np.log(min(footage.size_wh) / footage.side / 1.3)
    log_zoom = np.clip(random.uniform(-1, 1.2) * min(rise / 14, 1), np.log(10 / footage.side), room)
    log_stretch = random.choice((0, 0, 0.3)) * random.normal() * np.array((1, -1))
    roll_deg = random.choice((0, 0, 1)) * random.uniform(-5, 5) * rise
    zooms_xy = np.exp(np.outer(amounts, log_zoom * random.choice((0, 1, 1, 1)) + log_stretch))
    return _through_camera(footage, np.zeros((len(footage), 2)), zooms_xy, roll_deg * amounts)


def shake(footage: Footage, stranger: Frames, random: Random) -> Footage:
    """Vibration, or one jolt, with the blur that goes with it."""
    length, side = len(footage), footage.side
    if random.random() < 0.6:
        shifts = wander(random, length, random.uniform(3, 20), 2) * random.uniform(0.05, 0.5) * side
        shifts *= envelope(random, footage, 3)[:, None]
    else:
        jolt = random.normal(0, min(1.5 * side, min(footage.size_wh) / 5), 2)
        shifts = np.outer(envelope(random, footage, _sudden_or_slow(random, 6)), jolt)
    shaken = _shifted(footage, shifts)
    smears = np.abs(np.diff(shifts, axis=0, prepend=shifts[:1])) * random.choice((0, 0.2, 0.4))
    sizes = (smears.clip(1, side / 2).astype(int) | 1).tolist()
    return shaken.showing(list(map(cv2.blur, shaken.frames, sizes)))


def pan_away(footage: Footage, stranger: Frames, random: Random) -> Footage:
    """Until the target is past an edge, or nearly so."""
    axis, boxes = random.integers(2), np.array(known_boxes(footage))
    near, side = boxes[:, axis], boxes[:, axis + 2]
    beyond = random.uniform(-0.5, 1.5) * side
    ways = -near - side - beyond, footage.size_wh[axis] - near + beyond
    way = min(ways, key=lambda distances: np.abs(distances).mean())
    rise = max(random.uniform(4, 35), np.abs(way).mean() / footage.side * 2)
    shifts = np.zeros((len(footage), 2))
    shifts[:, axis] = way * envelope(random, footage, rise, 0.6)
    return _shifted(footage, shifts)


def walk_out(footage: Footage, stranger: Frames, random: Random) -> Footage:
    """The picture ends just past the first box, on the side that the target makes for."""
    corners = np.array([box.xyxy for box in known_boxes(footage)])
    opposite = corners[:, (2, 3, 0, 1)] - corners[0]
    side = int((opposite * (-1, -1, 1, 1)).max(axis=0).argmax())
    edges = [0, 0, *footage.size_wh]
    margin = random.uniform(0, 0.4) * footage.side * (1 if side > 1 else -1)
    edges[side] = max(int(corners[0, side] + margin + (side > 1)), 0)
    left, top, right, bottom = edges
    frames = [frame[top:bottom, left:right] for frame in footage.frames]
    return _framed(replace(footage, frames=frames, boxes=footage.boxes - (left, top, 0, 0)))


def relight(footage: Footage, stranger: Frames, random: Random) -> Footage:
    """Exposure, white balance, haze, flicker, or fading colours."""
    amounts = envelope(random, footage, _sudden_or_slow(random, 25), 0.7)
    if random.random() < 0.2:
        amounts *= np.abs(wander(random, len(footage), random.uniform(3, 20))).clip(0, 1)
    if random.random() < 0.3:
        return _each(footage, amounts, lambda f, a: cv2.addWeighted(f, 1 - a, _grey(f), a, 0))
    log_gains = random.uniform(-1.4, 0.8) + random.choice((0, 0, 0.25)) * random.normal(0, 1, 3)
    log_gamma, haze = random.choice((0, 0.4)) * random.normal(), random.choice((0, 0, 0, 0.6))

    def change(frame: np.ndarray, amount: float) -> np.ndarray:
        levels = np.linspace(0, 1, 256)[:, None] ** np.exp(amount * log_gamma)
        levels = levels * np.exp(amount * log_gains)
        levels += amount * haze * (0.8 - levels)
        return cv2.LUT(frame, (255 * levels.clip(0, 1)).astype(np.uint8)[None])

    return _each(footage, amounts, change)


def night_mode(footage: Footage, stranger: Frames, random: Random) -> Footage:
    """A camera takes away its infrared filter, and all colour goes at once."""
    return _each(footage, envelope(random, footage, 1, 0.7), lambda frame, _: _grey(frame))


def shade(footage: Footage, stranger: Frames, random: Random) -> Footage:
    """The edge of a shadow, or of glare, sweeps over the target."""
    amounts = envelope(random, footage, random.uniform(4, 30), 0.7)
    gain, frames = random.choice((0.35, 0.5, 0.65, 1.6)), []
    for frame, box, amount in zip(footage.frames, known_boxes(footage), amounts, strict=True):
        if amount and (edge := int(box.x + box.w * (3 * amount - 1))) > 0:
            frame = frame.copy()
            frame[:, :edge] = cv2.convertScaleAbs(frame[:, :edge], alpha=gain)
        frames.append(frame)
    return footage.showing(frames)


def degrade(footage: Footage, stranger: Frames, random: Random) -> Footage:
    """Defocus, blocks or sensor noise."""
    amounts = envelope(random, footage, _sudden_or_slow(random, 15), 0.6)
    kind, width = random.integers(3), footage.side * random.uniform(0.04, 0.2)
    noise = random.normal(
        0, random.uniform(6, 28), (footage.size_wh[1] + 64, footage.size_wh[0], 3)
    )
    noise = noise.astype(np.int16)

    def change(frame: np.ndarray, amount: float) -> np.ndarray:
        size = int(amount * width) | 1
        if kind == 0:
            return cv2.blur(frame, (size, size))
        if kind == 1:
            small = cv2.resize(frame, None, fx=1 / max(size / 2, 1), fy=1 / max(size / 2, 1))
            return cv2.resize(small, footage.size_wh, interpolation=cv2.INTER_NEAREST)
        grain = noise[random.integers(64) :][: len(frame)]
        return cv2.addWeighted(frame, 1, grain, amount, 0, dtype=cv2.CV_8U)

    return _each(footage, amounts, change)


def stutter(footage: Footage, stranger: Frames, random: Random) -> Footage:
    """Frames repeat, freeze, or go missing."""
    numbers, length = np.arange(len(footage)), len(footage) - footage.lead
    start = footage.lead + random.integers(3, length // 3)
    gap = numbers[start:][: random.integers(5, length // 2)]
    kind = random.integers(4)
    if kind == 0:
        return footage.take(numbers - numbers % random.integers(2, 6))
    if kind == 1:
        numbers[gap] = start
        return footage.take(numbers)
    return footage.take(np.delete(numbers, gap))


def cut(footage: Footage, stranger: Frames, random: Random) -> Footage:
    """To another scene, a grey one, or a blank; at once or by a fade."""
    amounts = envelope(random, footage, 1 if random.random() < 0.8 else random.uniform(3, 12))
    kind, frames = random.random(), []
    if kind < 0.15:
        level, grain = random.choice((0, 20, 128, 240)), random.choice((1, 6, 60))
        stranger = list(random.normal(level, grain, (4, 120, 160, 3)).clip(0, 255).astype(np.uint8))
    elif kind < 0.45:
        stranger = list(map(_grey, stranger))
    turns = (
        len(stranger)
        - 1
        - np.abs(np.arange(len(footage)) % (2 * len(stranger) - 2) - len(stranger) + 1)
    )
    for frame, amount, turn in zip(footage.frames, amounts, turns, strict=True):
        if amount:
            other = cv2.resize(stranger[turn], footage.size_wh)
            frame = cv2.addWeighted(frame, 1 - amount, other, amount, 0)
        frames.append(frame)
    gone = np.where(amounts > 0.5, 1 if kind >= 0.15 else np.nan, footage.gone)
    return replace(footage, frames=frames, visible=footage.visible * (1 - amounts), gone=gone)


def cover(footage: Footage, stranger: Frames, random: Random) -> Footage:
    """Something appears over the target, or slides across it; it may hide only a part."""
    photo = stranger[0] if random.random() < 0.8 else footage.frames[0][::-1]
    pixels, alpha = texture(random, photo, (128, 128)), silhouette(random, 0.3)
    amounts = envelope(random, footage, _sudden_or_slow(random, 30), 0.25)
    growths = random.uniform(1.3, 2.4, 2) * np.exp(random.choice((0, 0.5)) * random.normal(0, 1, 2))
    heading = random.uniform(0, 7) if random.random() < 0.4 else random.integers(4) * np.pi / 2
    way = np.array((np.cos(heading), np.sin(heading)))
    aside, still = random.choice((0, 0, 0, 0.8)), random.random() < 0.3
    boxes, peak = known_boxes(footage), int(amounts.argmax())
    onwards = np.where(np.arange(len(footage)) > peak, random.choice((-1, 1)), 1)
    frames, visible = [], footage.visible.copy()
    for number, (frame, box, amount) in enumerate(zip(footage.frames, boxes, amounts, strict=True)):
        if amount:
            anchor = boxes[peak] if still else box
            sides = growths * (anchor.w, anchor.h)
            distance = onwards[number] * (1 - amount) * 1.2 + aside * amount
            centre = anchor.center_xy + way * distance * (sides + anchor[2:]) / 2
            placed = Box.around(*centre, *sides)
            paste(frame := frame.copy(), pixels, alpha, placed)
            solid = placed if alpha[0, 0] else placed.grown(0.87)
            visible[number] *= 1 - box.share_within(solid)
        frames.append(frame)
    return replace(footage, frames=frames, visible=visible)


def vanish(footage: Footage, stranger: Frames, random: Random) -> Footage:
    """The target fades into its surroundings, or into a copy of what is beside it."""
    amounts = envelope(random, footage, 1 if random.random() < 0.8 else random.uniform(3, 15))
    hole = cv2.copyMakeBorder(np.full((14, 14), 255, np.uint8), *[3] * 4, cv2.BORDER_CONSTANT)
    borrowed, growth = random.random() < 0.35, random.uniform(1.6, 2.2)
    way, frames = random.permutation((0, random.choice((-0.9, 0.9)))), []
    for frame, box, amount in zip(footage.frames, known_boxes(footage), amounts, strict=True):
        if amount:
            area = box.grown(growth)
            filling = cut_out(frame, area.moved(*way * area[2:]) if borrowed else area)
            if not borrowed:
                small = cv2.resize(filling, hole.shape, interpolation=cv2.INTER_AREA)
                filling = cv2.inpaint(small, hole, 2, cv2.INPAINT_NS)
            paste(frame := frame.copy(), filling, (amount * hole).astype(np.uint8), area)
        frames.append(frame)
    return replace(footage, frames=frames, visible=footage.visible * (1 - amounts))


def _sprites(footage: Footage, random: Random) -> tuple[Frames, np.ndarray, float]:
    """The target cut from each frame with a margin, a mask for it, and that margin as a growth."""
    growth, alpha = random.uniform(1.05, 1.3), silhouette(random, 0.3)
    pairs = zip(footage.frames, known_boxes(footage), strict=True)
    return [cut_out(frame, box.grown(growth)) for frame, box in pairs], alpha, growth


def free_place(footage: Footage, random: Random, most_sides: float) -> np.ndarray:
    """A shift that keeps the target in the picture and clear of itself, if one is soon found."""
    box, whole = known_boxes(footage)[len(footage) // 2], Box(0, 0, *footage.size_wh)
    for _ in range(30):
        shift = random.uniform(-most_sides, most_sides, 2) * footage.side
        moved = box.moved(*shift)
        if not moved.grown(1.3).iou(box) and moved.share_within(whole) > 0.95:
            break
    return shift


def reappear(footage: Footage, stranger: Frames, random: Random) -> Footage:
    """The target vanishes, and comes back elsewhere, at another size."""
    sprites, alpha, growth = _sprites(footage, random)
    shift, zoom = free_place(footage, random, 7), np.exp(random.normal(0, 0.2))
    while (empty := vanish(footage, stranger, random)).visible[-1]:
        continue
    frames, boxes, visible = list(empty.frames), footage.boxes.copy(), empty.visible.copy()
    left = len(footage) - int((empty.visible[::-1] > 0).argmax())
    for number, box in list(enumerate(known_boxes(footage)))[left + random.integers(5, 25) :]:
        boxes[number] = box = box.moved(*shift).grown(zoom)
        frames[number] = frames[number].copy()
        paste(frames[number], sprites[number], alpha, box.grown(growth))
        visible[number] = footage.visible[number] * box.share_within(Box(0, 0, *footage.size_wh))
    return replace(footage, frames=frames, boxes=boxes, visible=visible)


def impostor(footage: Footage, stranger: Frames, random: Random) -> Footage:
    """The target vanishes, and something else of its size turns up there, or nearby."""
    empty, boxes = vanish(footage, stranger, random), known_boxes(footage)
    pixels, alpha = texture(random, stranger[0], (96, 96)), silhouette(random, 0.3)
    if random.random() < 0.4:  # its own colours, in another order
        tiles = cv2.resize(cut_out(footage.frames[0], boxes[0]), (96, 96)).reshape(4, 24, 4, 24, 3)
        tiles = random.permutation(tiles.swapaxes(1, 2).reshape(16, 24, 24, 3))
        pixels = cv2.blur(tiles.reshape(4, 4, 24, 24, 3).swapaxes(1, 2).reshape(96, 96, 3), (5, 5))
    shift = free_place(footage, random, 3) * random.choice((0, 0, 1))
    frames, growth = list(empty.frames), np.exp(random.normal(0, 0.1))
    for number in np.flatnonzero(empty.visible == 0)[random.integers(10) :]:
        frames[number] = frames[number].copy()
        paste(frames[number], pixels, alpha, boxes[number].moved(*shift).grown(growth))
    return empty.showing(frames)


def twins(footage: Footage, stranger: Frames, random: Random) -> Footage:
    """Copies of the target stand, follow it or pass behind it. Often the target then goes."""
    sprites, alpha, growth = _sprites(footage, random)
    boxes, length = known_boxes(footage), len(footage)
    fate = (vanish, vanish, cover, None)[random.integers(4)]
    footage = fate(footage, stranger, random) if fate else footage
    frames = [frame.copy() for frame in footage.frames]
    for _ in range(random.choice((1, 1, 1, 2, 3))):
        shift, kind = free_place(footage, random, random.choice((2, 4, 7))), random.integers(5)
        lag, mirror = random.choice((0, 0, 8, 20)), random.choice((1, 1, -1))
        tint = np.exp(random.choice((0, 0, 0.1)) * random.normal(0, 1, 3))
        for number, frame in enumerate(frames):
            place = boxes[length // 2 if kind == 0 else number]
            place = place.moved(*shift * (1 - 2 * number / length if kind == 1 else 1))
            sprite = cv2.multiply(sprites[abs(number - lag)][:, ::mirror], (*tint, 1))
            paste(frame, sprite, alpha, place.grown(growth))
            if place.grown(growth).iou(boxes[number]):
                own = cut_out(footage.frames[number], boxes[number])
                paste(frame, own, alpha, boxes[number])
    return footage.showing(frames)


WEIGHTS: dict[Disturbance, float] = {
    twins: 5,
    reappear: 2.5,
    impostor: 3,
    vanish: 3,
    cover: 7,
    zoom_and_roll: 3,
    shake: 1.5,
    pan_away: 2.5,
    walk_out: 3,
    shade: 0.7,
    relight: 4,
    night_mode: 2,
    degrade: 1.5,
    cut: 3,
    stutter: 2,
}
"""How often each is drawn. They are applied in this order: the world, the camera, the link."""
HARMLESS: tuple[Disturbance, ...] = zoom_and_roll, shake, shade, relight, degrade, stutter
_ONCE = twins, reappear, impostor, vanish


def disturb(
    footage: Footage,
    stranger: Frames,
    random: Random,
    count: int,
    kinds: tuple[Disturbance, ...] = tuple(WEIGHTS),
) -> Footage:
    weights = np.array([WEIGHTS[kind] for kind in kinds])
    drawn = random.choice(len(kinds), count, replace=False, p=weights / weights.sum())
    chosen = [kinds[index] for index in sorted(drawn)]
    for disturbance in chosen:
        if disturbance is chosen[0] or disturbance not in _ONCE:
            footage = disturbance(footage, stranger, random)
    return footage
