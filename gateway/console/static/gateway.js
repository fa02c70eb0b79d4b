// Requests to the gateway. The token lasts as long as this tab, and travels only in a header.

const KEY = "safety-gateway-token";

export const signedIn = () => sessionStorage.getItem(KEY) !== null;
export const signIn = (token) => sessionStorage.setItem(KEY, token);
export const signOut = () => sessionStorage.removeItem(KEY);

export class Refusal extends Error {
  constructor(reply) {
    super(reply.message);
    this.code = reply.error;
  }
}

async function request(path, seconds, options) {
  const response = await fetch(`v1/${path}`, {
    headers: { Authorization: `Bearer ${sessionStorage.getItem(KEY)}` },
    cache: "no-store",
    signal: AbortSignal.timeout(seconds * 1000),
    ...options,
  });
  const reply = await response.json();
  if (!response.ok) throw new Refusal(reply);
  return reply;
}

export const get = (path, query) => request(`${path}?${new URLSearchParams(query)}`, 5);
export const post = (path, body) => request(path, 10, { method: "POST", body: JSON.stringify(body) });
