R"page(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>Replay</title>
<style>
  :root { color-scheme: dark; accent-color: #2fa3c9; }
  body { margin: 0; height: 100dvh; display: flex; flex-direction: column; overflow: hidden;
         font: 14px system-ui, sans-serif; color: #dfe5ee; font-variant-numeric: tabular-nums;
         background: radial-gradient(circle at 50% 40%, #2a3242, #12161e); }
  canvas { flex: 1; min-height: 0; width: 100%; cursor: grab; touch-action: none; }
  header, aside { position: absolute; top: 16px; pointer-events: none; }
  header { left: 20px; max-width: calc(100% - 240px); }
  h1 { margin: 0 0 4px; font-size: 20px; font-weight: 600; }
  small { display: block; color: #9aa6b8; line-height: 1.5; }
  aside { right: 20px; width: 180px; }
  #scale { height: 10px; margin: 6px 0 4px; border-radius: 5px; }
  #ticks { display: flex; justify-content: space-between; }
  footer { display: flex; flex-wrap: wrap; gap: 8px 14px; align-items: center; padding: 10px 20px;
           background: #0d1016; }
  button, select { font: inherit; color: inherit; padding: 5px 8px; background: #232b39;
                   border: 1px solid #3a4558; border-radius: 6px; }
  #play { width: 5em; }
  #scrub { flex: 1; }
  #time { min-width: 5.5em; text-align: right; }
</style>
<body>
<canvas id="picture" role="img" aria-label="The simulation"></canvas>
<header>
  <h1 id="title"></h1>
  <small id="count"></small>
  <small>Drag to orbit, shift-drag to pan, scroll to zoom, double-click to reset</small>
</header>
<aside>Speed (m/s)<div id="scale"></div><small id="ticks"></small></aside>
<footer>
  <button id="play" title="Space">Play</button>
  <input id="scrub" type="range" min="0" value="0" aria-label="Frame" title="Arrow keys">
  <output id="time"></output>
  <select id="rate" aria-label="Playback speed"></select>
  <label><input id="cut" type="checkbox"> Cut open</label>
</footer>
<noscript>The replay needs JavaScript.</noscript>
)page"
