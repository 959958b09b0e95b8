// Loading, decisions and keys.
import {updateActivity} from './activity.js';
import {get, post} from './api.js';
import {currentLoaded, currentParts, goTo, layOut, redraw} from './cards.js';
import {byId, counted, make, notify} from './dom.js';
import {showPorts} from './ports.js';
import {showQuestions} from './questions.js';
import {adopt, answer, answerHunk, changed, groupOf, onChange, state} from './state.js';
import {firstFound, plant} from './tree.js';

let live = {running: false, undoable: false, questions: []};
let busy = false;
let announced = '';

const answered = letter => state.items.filter(item => state.answers.get(item.id)?.includes(letter));

function updateButtons() {
  const counts = [[answered('y').length, 'Commit'], [answered('n').length, 'drop']].filter(([count]) => count);
  const label = counts.map(([count, verb]) => `${verb} ${count.toLocaleString('en')}`).join(', ') || 'Commit';
  byId('commit').textContent = label[0].toUpperCase() + label.slice(1);
  byId('commit').disabled = busy || !counts.length;
  byId('commit').title = counts.length ? '' : 'Accept something first';
  byId('discard').disabled = busy || !state.items.length;
  byId('undo').disabled = busy || !live.undoable;
  byId('running').hidden = !live.running;
  document.title = `${live.questions.length ? `(${live.questions.length} waiting) ` : ''}${byId('session').textContent} · escrow`;
}

function show(review) {
  if (!review.items) return;
  adopt(review);
  for (const key of ['session', 'workspace', 'headline']) byId(key).textContent = review[key];
  plant();
  layOut();
  changed();
}

const fetchReview = () => get(`review/${state.version}`);

async function showAgain() {
  byId('notice').hidden = true;
  show(await fetchReview());
  await goTo(state.items.findIndex(item => state.fresh.has(item.id)));
}

// Once the person has begun to answer, nothing moves under their hands.
async function checkReview() {
  const version = state.version;
  const review = await fetchReview();
  if (!review.items || busy || version !== state.version) return;
  if (!state.answers.size) return show(review);
  if (announced === review.version) return;
  announced = review.version;
  notify('stale', 'The session or your files have changed since this was shown.', make('button', {onclick: showAgain}, 'Show again'));
}

async function checkLive() {
  live = await get('live');
  showQuestions(live.questions);
  showPorts(live.listening);
  updateButtons();
  if (!byId('activity').hidden) await updateActivity();
}

// Spends at most a tenth of the time on a check.
async function repeat(check, pause, inBackground) {
  for (let isFirst = true, failure = ''; ; isFirst = false) {
    const start = performance.now();
    try {
      if (!busy && (isFirst || inBackground || !document.hidden)) await check();
      failure = '';
    } catch (error) {
      if (failure !== error.message) notify('failed', failure = error.message);
    }
    await new Promise(resolve => setTimeout(resolve, Math.max(pause, inBackground ? 0 : 10 * (performance.now() - start))));
  }
}

function confirmed(text, verb, look) {
  const dialog = byId('confirm');
  byId('confirm-text').textContent = text;
  Object.assign(byId('confirm-yes'), {textContent: verb, className: look});
  dialog.returnValue = '';
  dialog.showModal();
  return new Promise(resolve => { dialog.onclose = () => resolve(dialog.returnValue === 'yes'); });
}

async function decide(path, body) {
  busy = true;
  updateButtons();
  try {
    const {done, report} = await post(path, body);
    if (done) Object.assign(state, {answers: new Map(), items: [], version: 'none'});  // nothing is news
    show(await fetchReview());
    notify(done ? 'done' : 'failed', report);
  } catch (error) {
    if (error.status === 409) await showAgain();
    notify(error.status === 409 ? 'stale' : 'failed',
           error.message + (error.status === 409 ? '. What is new is marked; your other answers stand.' : ''));
  } finally {
    busy = false;
    await checkLive();
  }
}

async function commit() {
  const path = `commit/${state.version}`;
  const body = [...state.answers].map(pair => pair.join(' ')).join('\n');
  const requests = answered('y').filter(item => item.mark === 'H').length;
  if (requests && !await confirmed(`This sends ${counted(requests, 'held request')}. No undo can take that back.`, 'Commit and send', 'primary'))
    return;
  await decide(path, body);
}

async function discard() {
  const path = `discard/${state.version}`;
  if (await confirmed('Discard everything that is staged or held? `escrow rewind discarded` brings it back.', 'Discard all', 'danger'))
    await decide(path);
}

function showView(name) {
  for (const view of ['changes', 'activity']) {
    byId(view).hidden = view !== name;
    byId(`show-${view}`).ariaPressed = view === name;
  }
  byId('accept-all').hidden = byId('layout').hidden = name !== 'changes';
  if (name === 'activity') updateActivity().catch(error => notify('failed', error.message));
}

function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? 'dark' : 'light';
  byId('theme').textContent = isDark ? 'Light' : 'Dark';
}

function step(by) {
  const hunk = state.hunk + by;
  return hunk >= 0 && hunk < currentParts() ? goTo(state.current, hunk) : goTo(state.current + by, Math.min(by, 0));
}

// `reach` is hunk, file or group.
function choose(letter, reach) {
  const item = state.items[state.current];
  if (!item || byId('changes').hidden) return;
  if (reach === 'hunk') {
    answerHunk(item, state.hunk, currentParts(), letter);
    return step(1);
  }
  const items = reach === 'file' ? [item] : groupOf(item).filter(each => each.index >= item.index);
  answer(items, letter);
  return goTo(items.at(-1).index + 1);
}

const press = id => () => byId(id).click();
const KEYS = [
  ['j', 'Next hunk or file', () => step(1)],
  ['k', 'Previous hunk or file', () => step(-1)],
  ['y', 'Accept it', () => choose('y', 'hunk')],
  ['n', 'Reject it', () => choose('n', 'hunk')],
  ['s', 'Leave it for later', () => choose('s', 'hunk')],
  ['a', 'Accept the whole file', () => choose('y', 'file')],
  ['d', 'Reject the whole file', () => choose('n', 'file')],
  ['Y', 'Accept this and the rest of its kind', () => choose('y', 'group')],
  ['N', 'Reject this and the rest of its kind', () => choose('n', 'group')],
  ['C', 'Commit', press('commit')],
  ['w', 'Go to what is waiting', () => byId('questions').querySelector('button')?.focus()],
  ['/', 'Filter files', () => byId('filter').focus()],
  ['v', 'Unified or side by side', press('layout')],
  ['t', 'Light or dark', press('theme')],
  ['1', 'Changes', press('show-changes')],
  ['2', 'Activity', press('show-activity')],
  ['?', 'These keys', press('help')],
];

// One key is dealt with before the next, so that none answers what is still loading.
let lastKey = Promise.resolve();
addEventListener('keydown', event => {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector('dialog[open]')) return;
  if (event.target === byId('filter')) {
    if (event.key === 'Enter' && firstFound()) goTo(firstFound().index);
    if (event.key === 'Enter' || event.key === 'Escape') byId('cards').focus();
    return;
  }
  const action = KEYS.find(([key]) => key === event.key)?.[2];
  if (!action) return;
  event.preventDefault();
  lastKey = lastKey.then(currentLoaded).then(action).catch(error => notify('failed', error.message));
});

Object.entries({
  commit,
  discard,
  undo: () => decide('undo'),
  'accept-all': () => answer(state.items.filter(item => !item.own && !state.answers.has(item.id)), 'y'),
  'show-changes': () => showView('changes'),
  'show-activity': () => showView('activity'),
  layout: () => {
    byId('layout').ariaPressed = state.split = !state.split;
    redraw();
  },
  theme: () => setTheme(document.documentElement.dataset.theme !== 'dark'),
  help: () => byId('keys').showModal(),
}).forEach(([id, action]) => byId(id).addEventListener('click', action));

byId('keys').querySelector('dl').append(...KEYS.flatMap(([key, help]) => [make('dt', make('kbd', key)), make('dd', help)]));
const darkness = matchMedia('(prefers-color-scheme: dark)');
darkness.addEventListener('change', () => setTheme(darkness.matches));
setTheme(darkness.matches);
onChange(updateButtons);
byId('cards').focus();
repeat(checkReview, 2000, false);
repeat(checkLive, 500, true);
