// Requests to the server that serves this page. Paths are relative, so each carries the token.
const STOPPED = "Not saved: dental review has stopped. Start it again, and open the address that it prints.";

async function send(path, body) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, post).catch(() => null);
  if (response?.ok) return response;
  if (!response || response.status === 403) throw new Error(STOPPED);
  const refusal = await response.json().catch(() => ({ error: `That failed (${response.status}), and changed nothing.` }));
  throw Object.assign(new Error(refusal.error), refusal);
}

export const ask = async (path, body) => (await send(path, body)).json();

const pictures = new Map(); // The last few, which include the next case's.

async function fetchPicture(id) {
  const response = await send(`cases/${id}/picture`);
  const image = new Image();
  image.src = URL.createObjectURL(await response.blob());
  await image.decode();
  return { image, original: response.headers.get("X-Original") === "1", pose: response.headers.get("X-Pose") };
}

// A case's picture, or what is wrong with it. Without a `pose`, in whichever its chart has.
export async function pictureOf({ id, pose }) {
  const loading = pictures.get(id) ?? fetchPicture(id).catch((error) => (pictures.delete(id), { error }));
  pictures.delete(id);
  pictures.set(id, loading);
  for (const old of [...pictures.keys()].slice(0, -4)) forget(old);
  const picture = await loading;
  if (!pose || picture.error || picture.pose === pose) return picture;
  forget(id);
  return pictureOf({ id });
}

function forget(id) {
  pictures.get(id)?.then(({ image }) => image && URL.revokeObjectURL(image.src));
  pictures.delete(id);
}
