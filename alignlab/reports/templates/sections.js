// Draws the points within a slab: level for the plan, and upright for the two sections. Each scan keeps its colour.
function showSections(box, { layers, bounds: [low, high], height, unit }) {
  const canvas = box.querySelector("canvas"), context = canvas.getContext("2d"), bar = box.querySelector(".scale");
  const [place, thickness] = box.querySelectorAll("input"), outputs = box.querySelectorAll("output");
  const clouds = layers.map(layer => new Float32Array(Uint8Array.from(atob(layer.points), c => c.charCodeAt(0)).buffer));
  // For each view, the axes that run to the right, upwards and across the slab.
  const views = [[0, 1, 2], [0, 2, 1], [1, 2, 0]].map(axes => ({ axes, place: 0.5, zoom: 1, shift: [0, 0] }));
  const extent = axis => high[axis] - low[axis] || 1, text = value => `${Number(value.toFixed(3))} ${unit}`;
  let view = views[0], pixelsPerUnit = 1;

  function draw() {
    const [right, up, across] = view.axes, ratio = Math.min(devicePixelRatio, 2);
    const width = canvas.clientWidth, tall = canvas.clientHeight;
    if (!width || !tall) return;
    [canvas.width, canvas.height] = [ratio * width, ratio * tall];
    context.scale(ratio, ratio);
    pixelsPerUnit = view.zoom * 0.92 * Math.min(width / extent(right), tall / extent(up));
    const middle = low[across] + view.place * extent(across);
    const half = 10 ** thickness.value * Math.cbrt(extent(0) * extent(1) * extent(2)) / 2;
    const x0 = (low[right] + high[right]) / 2 - view.shift[0], y0 = (low[up] + high[up]) / 2 - view.shift[1];
    clouds.forEach((points, scan) => {
      context.fillStyle = layers[scan].colour;
      for (let row = 0; row < points.length; row += 3) {
        if (Math.abs(points[row + across] - middle) > half) continue;
        const x = width / 2 + pixelsPerUnit * (points[row + right] - x0);
        context.fillRect(x - 1, tall / 2 - pixelsPerUnit * (points[row + up] - y0) - 1, 2, 2);
      }
    });
    place.value = view.place;
    outputs[0].value = across === 2 ? `z = ${text(middle + height)}` : `${text(middle)} from the middle`;
    outputs[1].value = `${Number((2 * half).toPrecision(2))} ${unit}`;
    showScale(bar, 0.3 * width, pixelsPerUnit, unit);
  }

  place.oninput = () => { view.place = Number(place.value); draw(); };
  thickness.oninput = draw;
  let last = null;
  canvas.onpointerdown = event => { canvas.setPointerCapture(event.pointerId); last = event; };
  canvas.onlostpointercapture = () => { last = null; };
  canvas.onpointermove = event => {
    if (event.pointerId !== last?.pointerId) return;
    view.shift[0] += (event.clientX - last.clientX) / pixelsPerUnit;
    view.shift[1] -= (event.clientY - last.clientY) / pixelsPerUnit;
    last = event;
    draw();
  };
  onZoomGesture(canvas, factor => { view.zoom *= factor; draw(); });
  box.querySelectorAll("[data-zoom]").forEach(button => {
    const factor = Number(button.dataset.zoom);
    button.onclick = () => { Object.assign(view, factor ? { zoom: view.zoom * factor } : { zoom: 1, shift: [0, 0] }); draw(); };
  });
  onChoice(box, index => { view = views[index]; draw(); });
  new ResizeObserver(draw).observe(canvas);
}
