// A generated stage: performers cross it, meet, and pass behind a pillar.

export const SCENE_SIZE_WH = [1280, 720];
const [WIDTH, HEIGHT] = SCENE_SIZE_WH;
const FLOOR_Y = 520;
const PILLAR = { x: 880, w: 120 };

// Each path is x, y = centre + reach * sin(2π t / period + phase).
const PERFORMERS = [
  { paint: paintBalloon, size: [104, 144], x: [640, 480, 26, -0.9], y: [250, 90, 9, 0] },
  { paint: paintRobot, size: [92, 136], x: [520, 330, 19, 0.3], y: [560, 26, 7, 1] },
  { paint: paintKite, size: [96, 112], x: [640, 520, 34, 3.3], y: [150, 60, 11, 4] },
];

const swing = ([centre, reach, periodS, phase], timeS) =>
  centre + reach * Math.sin((2 * Math.PI * timeS) / periodS + phase);

/** Every performer's true [x, y, w, h] at a time. */
export function sceneBoxes(timeS) {
  return PERFORMERS.map(({ size: [w, h], x, y }) => [
    swing(x, timeS) - w / 2,
    swing(y, timeS) - h / 2,
    w,
    h,
  ]);
}

/** A function that paints the scene at a time onto a 2D context. */
export function scenePainter() {
  const backdrop = painted(SCENE_SIZE_WH, paintBackdrop);
  const pillar = painted([PILLAR.w, HEIGHT], paintPillar);
  const sprites = PERFORMERS.map(({ size, paint }) => painted(size, paint));
  return (pen, timeS) => {
    pen.drawImage(backdrop, 0, 0);
    sceneBoxes(timeS).forEach(([x, y], index) => pen.drawImage(sprites[index], x, y));
    pen.drawImage(pillar, PILLAR.x, 0);
  };
}

function painted([width, height], paint) {
  const canvas = new OffscreenCanvas(width, height);
  paint(canvas.getContext("2d"));
  return canvas.transferToImageBitmap();
}

function fill(pen, style, svgPath) {
  pen.fillStyle = style;
  pen.fill(new Path2D(svgPath));
}

const disc = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
const block = (x, y, w, h) => `M${x} ${y}h${w}v${h}h${-w}z`;

function gradient(pen, line, colours) {
  const ramp = pen.createLinearGradient(...line);
  colours.forEach((colour, index) => ramp.addColorStop(index / (colours.length - 1), colour));
  return ramp;
}

function paintBackdrop(pen) {
  let state = 7;
  const random = () => (state = (state * 16807) % 2147483647) / 2147483647;
  const dusk = gradient(pen, [0, 0, 0, FLOOR_Y], ["#141d3d", "#3a3a6e", "#b9687a", "#f0b27e"]);
  fill(pen, dusk, block(0, 0, WIDTH, FLOOR_Y));
  for (let star = 0; star < 90; star++) {
    fill(pen, "#ffffff90", disc(random() * WIDTH, random() * 240, 0.6 + random()));
  }
  for (const [wall, tallest] of [
    ["#4b3f6b", 210],
    ["#262645", 140],
  ]) {
    for (let x = -20; x < WIDTH;) {
      const [w, h] = [50 + random() * 60, tallest * (0.35 + 0.65 * random())];
      fill(pen, wall, block(x, FLOOR_Y - h, w, h));
      for (let y = FLOOR_Y - h + 12; y < FLOOR_Y - 14; y += 18) {
        for (let left = x + 9; left < x + w - 12; left += 15) {
          if (random() < 0.3) fill(pen, "#ffd98a99", block(left, y, 6, 9));
        }
      }
      x += w + random() * 14;
    }
  }
  const boards = gradient(pen, [0, FLOOR_Y, 0, HEIGHT], ["#5d4143", "#2b2028"]);
  fill(pen, boards, block(0, FLOOR_Y, WIDTH, HEIGHT - FLOOR_Y));
  for (let x = 0; x <= WIDTH; x += 58) {
    const near = WIDTH / 2 + (x - WIDTH / 2) * 1.9;
    fill(pen, "#00000040", `M${x} ${FLOOR_Y}h1.5L${near + 3} ${HEIGHT}h-3z`);
  }
}

function paintPillar(pen) {
  const stone = gradient(pen, [0, 0, PILLAR.w, 0], ["#3f3d55", "#8a8499", "#5a566f", "#2b2a3d"]);
  fill(pen, stone, block(0, 0, PILLAR.w, 670));
  for (let x = 14; x < PILLAR.w; x += 22) fill(pen, "#00000028", block(x, 0, 5, 640));
  fill(pen, "#00000040", block(0, 640, PILLAR.w, 30));
}

function paintBalloon(pen) {
  fill(pen, "#e8d9b5", "M36 100h2l5 26h-2zM66 100h2l-5 26h-2z");
  fill(pen, "#e5484d", "M38 106C20 88 0 74 0 48A52 48 0 0 1 104 48C104 74 84 88 66 106z");
  fill(pen, "#fff3dc", "M43 106C14 60 10 8 52 0C94 8 90 60 61 106z");
  fill(pen, "#1f6f8b", "M48 106C32 60 32 10 52 0C72 10 72 60 56 106z");
  fill(pen, "#ffc53d", "M4 66Q52 80 100 66l-5 9Q52 88 9 75z");
  fill(pen, "#9a6233", "M38 124h28l-3 20h-22z");
}

function paintRobot(pen) {
  fill(pen, "#8794a6", block(44, 6, 4, 14) + block(0, 66, 92, 9) + block(24, 104, 44, 14));
  fill(pen, "#e5484d", disc(46, 6, 6) + disc(7, 84, 7) + disc(85, 84, 7));
  fill(pen, "#dfe7ef", block(18, 18, 56, 40));
  fill(pen, "#16202e", block(24, 26, 44, 22) + disc(26, 122, 14) + disc(66, 122, 14));
  fill(pen, "#6ee7f9", disc(36, 37, 6) + disc(56, 37, 6));
  fill(pen, "#2ba58f", block(14, 61, 64, 47));
  fill(pen, "#ffe08a", disc(34, 82, 10) + block(52, 72, 18, 6) + block(52, 86, 18, 6));
  fill(pen, "#dfe7ef", disc(26, 122, 6) + disc(66, 122, 6));
}

function paintKite(pen) {
  fill(pen, "#ffc53d", "M48 0L96 42L48 112L0 42z");
  fill(pen, "#7c4dff", "M48 0V42H0zM48 112V42H96z");
  fill(pen, "#ffffff", disc(48, 42, 14));
  fill(pen, "#16202e", disc(48, 42, 7));
}
