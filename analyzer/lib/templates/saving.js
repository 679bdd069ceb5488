// Saves a figure as a file.
/* global drawFigure, element */
/* exported fileName, savePng, saveSvg */
"use strict";

const SAVED_WIDTH = 900;

/** A long name loses its middle, since its end says which checkpoint or file it shows. */
function fileName(text) {
  const letters = [
    ...text
      .toLowerCase()
      .match(/[\p{L}\p{N}]+/gu)
      .join("-"),
  ];
  return (letters.length > 100 ? [...letters.slice(0, 45), "-", ...letters.slice(-54)] : letters).join("");
}

function download(name, blob) {
  const link = Object.assign(document.createElement("a"), { download: name, href: URL.createObjectURL(blob) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

function svgFile(figure) {
  const { svg } = drawFigure(figure, SAVED_WIDTH, "figure");
  svg.prepend(element(null, "title", {}, figure.title));
  return new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" });
}

function saveSvg(figure, name) {
  download(`${name}.svg`, svgFile(figure));
}

/** At three times the size, which is sharp in print. */
async function savePng(figure, name) {
  const image = Object.assign(new Image(), { src: URL.createObjectURL(svgFile(figure)) });
  await image.decode();
  const canvas = Object.assign(document.createElement("canvas"), {
    width: 3 * image.width,
    height: 3 * image.height,
  });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(image.src);
  canvas.toBlob((blob) => download(`${name}.png`, blob));
}
