// Draws one CloudView: points into a depth buffer, which needs no WebGL and so also works on remote desktops.
// The projection is orthographic, so the scale bar holds however the cloud is turned.
function showCloudView(box, view) {
  const canvas = box.querySelector("canvas"), context = canvas.getContext("2d"), bar = box.querySelector(".scale");
  const decoded = text => Uint8Array.from(atob(text), character => character.charCodeAt(0));
  const layers = view.layers.map(layer => ({
    ...layer, points: new Float32Array(decoded(layer.points).buffer),
    levels: decoded(layer.levels), palette: decoded(layer.palette), shades: decoded(layer.shades),
  }));
  let chosen = view.choices[0], camera = new DOMMatrix(), zoom = 1, pixelsPerUnit = 1, waiting = false;

  function draw() {
    waiting = false;
    const ratio = Math.min(devicePixelRatio, 2);
    const width = canvas.width = Math.round(ratio * canvas.clientWidth), height = canvas.height = Math.round(ratio * canvas.clientHeight);
    if (!width || !height) return;
    pixelsPerUnit = zoom * 0.88 * Math.min(canvas.clientWidth / view.extent[0], canvas.clientHeight / view.extent[1]);
    const scale = ratio * pixelsPerUnit, m = camera.toFloat64Array();
    const image = context.createImageData(width, height), pixels = image.data;
    const nearest = new Float32Array(width * height).fill(-Infinity);
    const widestPoint = ratio * Math.max(3, canvas.clientHeight / 90);
    for (const { points, levels, palette, shades, spacing, marker, setBack } of chosen.map(index => layers[index])) {
      const side = Math.round(marker ? 2 * ratio : Math.min(Math.max(spacing * scale, 1.5 * ratio), widestPoint));
      for (let point = 0; point < levels.length; point++) {
        const x = points[3 * point], y = points[3 * point + 1], z = points[3 * point + 2], colour = 3 * levels[point];
        const left = Math.round((width - side) / 2 + scale * (m[0] * x + m[4] * y + m[8] * z + m[12]));
        const top = Math.round((height - side) / 2 - scale * (m[1] * x + m[5] * y + m[9] * z + m[13]));
        if (!(left >= 0 && top >= 0 && left + side <= width && top + side <= height)) continue;
        const depth = marker ? Infinity : m[2] * x + m[6] * y + m[10] * z - setBack, shade = shades[point] / 255;
        for (let row = top; row < top + side; row++) {
          for (let pixel = row * width + left, end = pixel + side; pixel < end; pixel++) {
            if (depth <= nearest[pixel]) continue;
            nearest[pixel] = depth;
            for (let channel = 0; channel < 3; channel++) pixels[4 * pixel + channel] = shade * palette[colour + channel];
            pixels[4 * pixel + 3] = 255;
          }
        }
      }
    }
    context.putImageData(image, 0, 0);

    showScale(bar, 0.3 * canvas.clientWidth, pixelsPerUnit / view.size, view.unit);
  }

  function redraw() {
    if (!waiting) requestAnimationFrame(draw);
    waiting = true;
  }

  let last = null;
  canvas.onpointerdown = event => { canvas.setPointerCapture(event.pointerId); last = event; };
  canvas.onlostpointercapture = () => { last = null; };
  canvas.oncontextmenu = event => event.preventDefault();
  canvas.onpointermove = event => {
    if (event.pointerId !== last?.pointerId) return;
    const right = event.clientX - last.clientX, down = event.clientY - last.clientY;
    const step = event.shiftKey || event.buttons > 1
      ? new DOMMatrix().translate(right / pixelsPerUnit, -down / pixelsPerUnit)
      : new DOMMatrix().rotateAxisAngle(down, right, 0, 0.4 * Math.hypot(right, down));
    camera = step.multiply(camera);
    last = event;
    redraw();
  };
  onZoomGesture(canvas, factor => { zoom *= factor; redraw(); });

  const actions = { in: () => { zoom *= 1.5; }, out: () => { zoom /= 1.5; }, reset: () => { zoom = 1; camera = new DOMMatrix(); } };
  box.querySelectorAll("[data-action]").forEach(button => {
    button.onclick = () => { actions[button.dataset.action](); redraw(); };
  });
  onChoice(box, index => { chosen = view.choices[index]; redraw(); });
  new ResizeObserver(draw).observe(canvas);
}

function showScale(bar, mostPixels, pixelsPerUnit, unit) {
  const longest = mostPixels / pixelsPerUnit, power = 10 ** Math.floor(Math.log10(longest));
  const length = power * ([5, 2].find(step => step * power <= longest) ?? 1);
  bar.style.width = `${length * pixelsPerUnit}px`;
  bar.textContent = `${Number(length.toPrecision(1))} ${unit || "(the data's unit)"}`;
}

// Browsers report a pinch on a touchpad in this way too. The wheel alone scrolls the page.
function onZoomGesture(canvas, zoomBy) {
  canvas.addEventListener("wheel", event => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    zoomBy(Math.exp(-0.01 * Math.max(-30, Math.min(event.deltaY, 30))));
  }, { passive: false });
}

function onChoice(box, choose) {
  const buttons = box.querySelectorAll("[aria-pressed]");
  buttons.forEach((button, index) => {
    button.onclick = () => {
      buttons.forEach(other => other.setAttribute("aria-pressed", other === button));
      choose(index);
    };
  });
}
