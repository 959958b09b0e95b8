// The ports on which something inside listens, and how to reach each.
import {byId, make} from './dom.js';

let shown = '';

export function showPorts(listening) {
  // Redrawing would drop the selection of a command that is being copied.
  const text = JSON.stringify(listening);
  if (text === shown) return;
  shown = text;
  byId('ports').replaceChildren(...listening.map(({port, url, fix}) => url
    ? make('a.pill', {href: url, target: '_blank', rel: 'noopener noreferrer'}, `port ${port} at ${url}`)
    : make('span.pill', `port ${port}: `, make('code', fix))));
}
