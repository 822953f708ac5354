/* Draws the flame graph. The data is flat arrays of records, which refer to each other by position:
 *
 *   strings    text; the first is empty
 *   events     name
 *   threads    name, thread id
 *   functions  name, object, flags
 *   frames     function, file, line
 *   nodes      distance back to the parent, frame; the first two are above all frames
 *   sums       event, thread, node, samples, period
 *
 * Nodes tell lines apart. A box on the screen is a set of nodes of one function, and its children
 * are worked out when it is first wide enough to draw, so the cost follows the screen's size. Names
 * only ever reach the page as textContent or on the canvas. */
'use strict';

const ROW_HEIGHT = 18, LEAST_WIDTH = 0.5, TOP = 1, INLINED = 1, KERNEL = 2;
const element = id => document.getElementById(id);
const data = JSON.parse(element('data').textContent);
const graph = element('graph'), canvas = element('canvas'), tooltip = element('tooltip');
const state = {
	inverted : false,
	dark : matchMedia('(prefers-color-scheme: dark)').matches,
	root : null,
	zoomed : null,
	focused : null,
	matches : null, // by function, while there is a search
	rows : [],      // what is laid out: per depth, {box, x, width} from left to right
};

/* The call tree. */

const nodeCount = Math.max(data.nodes.length / 2, TOP + 1);
const parents = new Int32Array(nodeCount), functionOf = new Int32Array(nodeCount);
const firstChild = new Int32Array(nodeCount), nextSibling = new Int32Array(nodeCount);
for (let node = TOP + 1; node < nodeCount; node++) {
	const parent = parents[node] = node - data.nodes[2 * node];
	functionOf[node] = data.frames[3 * data.nodes[2 * node + 1]];
	nextSibling[node] = firstChild[parent];
	firstChild[parent] = node;
}
const makeWeights = () =>
    ({samples : new Float64Array(nodeCount), period : new Float64Array(nodeCount)});
let own, total;

const objectOf = id => data.strings[data.functions[3 * id + 1]];
const flagsOf = id => data.functions[3 * id + 2];

function nameOf(id)
{
	if (id < 0)
		return 'all';
	return data.strings[data.functions[3 * id]] || objectOf(id).replace(/^[^[].*/, '[$&]');
}

function forEachSum(event, visit)
{
	const sums = data.sums;
	for (let i = 0; i < sums.length; i += 5) {
		if (event === null || sums[i] === event)
			visit(sums[i], sums[i + 1], sums[i + 2], sums[i + 3], sums[i + 4]);
	}
}

function weighNodes(event, hasThread)
{
	own = makeWeights();
	forEachSum(event, (_, thread, node, samples, period) => {
		if (hasThread(thread)) {
			own.samples[node] += samples;
			own.period[node] += period;
		}
	});
	total = {samples : own.samples.slice(), period : own.period.slice()};
	for (let node = nodeCount - 1; node > TOP; node--) {
		total.samples[parents[node]] += total.samples[node];
		total.period[parents[node]] += total.period[node];
	}
}

/* Boxes. `members` holds pairs: a node, and the node whose weight it stands for. */

function makeBox(id, parent)
{
	const depth = parent ? parent.depth + 1 : 0;
	return {id, parent, depth, members : [], samples : 0, period : 0, children : null};
}

function forEachOnward(box, visit)
{
	const members = box.members;
	for (let i = 0; i < members.length; i += 2) {
		if (state.inverted && parents[members[i]] > TOP)
			visit(parents[members[i]], members[i + 1]);
		for (let node = state.inverted ? 0 : firstChild[members[i]]; node; node = nextSibling[node])
			visit(node, node);
	}
	for (let node = TOP + 1; state.inverted && !box.parent && node < nodeCount; node++)
		visit(node, node);
}

function childrenOf(box)
{
	if (box.children)
		return box.children;
	const weights = state.inverted ? own : total, children = new Map();
	forEachOnward(box, (node, weighed) => {
		if (!weights.samples[weighed])
			return;
		let child = children.get(functionOf[node]);
		if (!child)
			children.set(functionOf[node], child = makeBox(functionOf[node], box));
		child.members.push(node, weighed);
		child.samples += weights.samples[weighed];
		child.period += weights.period[weighed];
	});
	return box.children =
	           [...children.values() ].sort((a, b) => b.period - a.period || a.id - b.id);
}

const percent = (part, whole) => (whole ? 100 * part / whole : 0).toFixed(2) + '%';
const samplesText = count => count.toLocaleString('en') + (count === 1 ? ' sample' : ' samples');

/* The box's few heaviest source lines. */
function linesOf(box)
{
	const weights = state.inverted ? own : total, periods = new Map();
	for (let i = 0; box.parent && i < box.members.length; i += 2) {
		const frame = data.nodes[2 * box.members[i] + 1];
		if (data.frames[3 * frame + 1])
			periods.set(frame, (periods.get(frame) || 0) + weights.period[box.members[i + 1]]);
	}
	return [...periods ].sort((a, b) => b[1] - a[1]).slice(0, 3).map(([ frame, period ]) => {
		const place = `${data.strings[data.frames[3 * frame + 1]]}:${data.frames[3 * frame + 2]}`;
		return periods.size > 1 ? `${place} (${percent(period, box.period)})` : place;
	});
}

function describe(box)
{
	const share = `${percent(box.period, state.root.period)}, ${samplesText(box.samples)}`;
	if (!box.parent)
		return [ share ];
	const inlined = flagsOf(box.id) & INLINED ? 'inlined, ' : '';
	return [ share, `${inlined}in ${objectOf(box.id)}`, ...linesOf(box) ];
}

/* Drawing. */

const HUES = {
	user : 26,
	inlined : 150,
	kernel : 212,
	match : 300
};

function colour(kind, variation, faded)
{
	const lightness =
	    (state.dark ? 31 : 73) + variation % 7 + (faded ? (state.dark ? -11 : 13) : 0);
	const saturation = (kind === 'inlined' ? 42 : state.dark ? 58 : 84) * (faded ? 0.35 : 1);
	return `hsl(${HUES[kind] + variation % 23 - 11} ${saturation}% ${lightness}%)`;
}

const grey = () => state.dark ? '#3b3e46' : '#dddbd5';

function colourOf(box)
{
	if (!box.parent)
		return grey();
	const variation = Math.imul(data.functions[3 * box.id] + 1, 0x9e3779b1) >>> 16;
	if (state.matches && state.matches[box.id])
		return colour('match', variation, false);
	const flags = flagsOf(box.id);
	const kind = flags & INLINED ? 'inlined' : flags & KERNEL ? 'kernel' : 'user';
	return colour(kind, variation, state.matches || box.depth < state.zoomed.depth);
}

/* Children too narrow to draw become one grey strip, or they would look like the parent's own time.
 */
function layOutChildren(item, scale, row)
{
	let x = item.x;
	item.narrow = 0;
	for (const child of childrenOf(item.box)) {
		const width = child.period * scale;
		if (width >= LEAST_WIDTH) {
			row.push({box : child, x, width});
			x += width;
		} else {
			item.narrow += width;
		}
	}
	item.narrowX = x;
}

function layOut()
{
	const width = graph.clientWidth, rows = state.rows = [];
	for (let box = state.zoomed; box; box = box.parent)
		rows[box.depth] = [ {box, x : 0, width} ];
	const scale = width / state.zoomed.period;
	for (let row = rows.at(-1); row.length; rows.push(row)) {
		const above = row;
		row = [];
		for (const item of above)
			layOutChildren(item, scale, row);
	}
	element('extent').style.height = `${rows.length * ROW_HEIGHT}px`;
	element('reset').disabled = state.zoomed === state.root;
	draw();
}

function withoutTemplateArguments(name)
{
	let depth = 0;
	const shorter = name.replace(/operator[<>=-]+|->|[^]/g, (token, at) => {
		if (token === '<' && (depth || /[^<:& ]/.test(name[at - 1] ?? ' ')))
			return depth++ ? '' : '<…>';
		if (!depth)
			return token;
		depth -= token === '>';
		return '';
	});
	return depth ? name : shorter;
}

function drawLabel(context, {box, x, width}, y, characterWidth)
{
	const room = Math.floor((width - 6) / characterWidth);
	let label = nameOf(box.id);
	if (label.length > room)
		label = box.shortName ??= withoutTemplateArguments(label);
	if (label.length > room)
		label = label.slice(0, room - 1) + '…';
	context.fillStyle = state.dark ? '#f4f2ee' : '#1d1c1a';
	context.fillText(label, x + 3, y + 13, width - 5);
}

function draw()
{
	const width = graph.clientWidth,
	      height = Math.min(graph.clientHeight, state.rows.length * ROW_HEIGHT);
	Object.assign(canvas, {width : width * devicePixelRatio, height : height * devicePixelRatio});
	Object.assign(canvas.style, {width : `${width}px`, height : `${height}px`});
	const context = canvas.getContext('2d');
	context.scale(devicePixelRatio, devicePixelRatio);
	context.font = '12px ui-monospace, monospace';
	const characterWidth = context.measureText('m').width, top = graph.scrollTop;
	const first = Math.max(Math.floor(top / ROW_HEIGHT) - 1, 0);
	for (const row of state.rows.slice(first, first + height / ROW_HEIGHT + 3)) {
		for (const item of row) {
			const y = item.box.depth * ROW_HEIGHT - top;
			context.fillStyle = colourOf(item.box);
			context.fillRect(item.x, y, item.width - (item.width > 3 ? 1 : 0), ROW_HEIGHT - 1);
			if (item.narrow > 1) {
				context.fillStyle = grey();
				context.fillRect(item.narrowX, y + ROW_HEIGHT, item.narrow - 1, ROW_HEIGHT - 1);
			}
			/* Inlined code in the kernel has both colours. */
			if (item.box.parent && flagsOf(item.box.id) === (INLINED | KERNEL)) {
				context.fillStyle = colour('kernel', 11, state.matches);
				context.fillRect(item.x, y + ROW_HEIGHT - 4, item.width, 3);
			}
			if (item.width > 4 * characterWidth)
				drawLabel(context, item, y, characterWidth);
			if (item.box === state.focused) {
				context.strokeStyle = state.dark ? '#fff' : '#000';
				context.lineWidth = 2;
				context.strokeRect(item.x + 1, y + 1, Math.max(item.width - 3, 1), ROW_HEIGHT - 3);
			}
		}
	}
}

/* Actions. */

function showStatus(box)
{
	element('status').textContent = [ nameOf(box.id), ...describe(box).slice(0, 3) ].join('  ·  ');
}

function focusOn(box)
{
	state.focused = box;
	const y = box.depth * ROW_HEIGHT;
	graph.scrollTop =
	    Math.min(y, Math.max(graph.scrollTop, y + 2 * ROW_HEIGHT - graph.clientHeight));
	showStatus(box);
	draw();
}

function zoomTo(box)
{
	state.zoomed = box;
	tooltip.hidden = true;
	layOut();
	focusOn(box);
}

function moveFocus(down, right)
{
	const box = state.focused || state.zoomed, row = state.rows[box.depth + down] || [];
	const next = down < 0 ? row.find(item => item.box === box.parent)
	             : down   ? row.find(item => item.box.parent === box)
	                      : row[row.findIndex(item => item.box === box) + right];
	focusOn(next ? next.box : box);
}

/* Text matches as it is typed, since names are full of brackets, and also as an expression. */
function makeMatcher(text)
{
	const lower = text.toLowerCase();
	let expression = null;
	try {
		expression = new RegExp(text, 'i');
	} catch {
		// Not an expression, or not yet.
	}
	const isText = data.strings.some(name => name.toLowerCase().includes(lower));
	return name => isText ? name.toLowerCase().includes(lower) : !!expression?.test(name);
}

function search()
{
	const text = element('search').value;
	state.matches = null;
	element('matched').textContent = '';
	if (!text)
		return;
	const matcher = makeMatcher(text), within = new Uint8Array(nodeCount);
	state.matches =
	    Uint8Array.from({length : data.functions.length / 3}, (_, id) => matcher(nameOf(id)));
	let period = 0;
	for (let node = TOP + 1; node < nodeCount; node++) {
		within[node] = within[parents[node]] | state.matches[functionOf[node]];
		period += within[node] * own.period[node];
	}
	element('matched').textContent = `Matched: ${percent(period, state.root.period)}`;
}

function rebuild()
{
	const choice = threadChoices[element('thread').value];
	weighNodes(Number(element('event').value), thread => !choice || choice.threads.has(thread));
	const totals = {
		members : [ TOP, TOP ],
		samples : total.samples[TOP],
		period : total.period[TOP]
	};
	state.root = state.zoomed = Object.assign(makeBox(-1, null), totals);
	state.focused = null;
	graph.scrollTop = 0;
	search();
	layOut();
	showStatus(state.root);
}

/* The event's commands, then its threads, each the heaviest first. */
let threadChoices = [];
function listThreads()
{
	const commands = new Map(), threads = new Map();
	let whole = 0;
	const add = (choices, label, thread, period) => {
		if (!choices.has(label))
			choices.set(label, {label, threads : new Set(), period : 0});
		choices.get(label).threads.add(thread);
		choices.get(label).period += period;
	};
	const periods = new Map();
	forEachSum(Number(element('event').value), (_, thread, node, samples, period) => {
		periods.set(thread, (periods.get(thread) || 0) + period);
		whole += period;
	});
	for (const [thread, period] of periods) {
		const name = data.strings[data.threads[2 * thread]];
		add(commands, `${name}, all threads`, thread, period);
		add(threads, `${name} ${data.threads[2 * thread + 1]}`, thread, period);
	}
	const ranked = choices => [...choices.values()].sort((a, b) => b.period - a.period);
	const several = ranked(commands).filter(choice => choice.threads.size > 1 && commands.size > 1);
	threadChoices = [...several, ...ranked(threads) ];
	element('thread').replaceChildren(new Option('All threads', 'all'));
	threadChoices.forEach((choice, index) => element('thread').add(new Option(
	                          `${choice.label} (${percent(choice.period, whole)})`, index)));
	document.title = `Flame graph of ${ranked(threads)[0]?.label ?? 'no samples'}`;
}

function listEvents()
{
	const sampled = new Set();
	forEachSum(null, event => sampled.add(event));
	for (const event of [...sampled].sort((a, b) => a - b))
		element('event').add(new Option(data.strings[data.events[event]], event));
}

function applyTheme()
{
	document.documentElement.classList.toggle('dark', state.dark);
	element('theme').setAttribute('aria-pressed', state.dark);
	for (const kind of ['user', 'inlined', 'kernel'])
		element(kind).style.background = colour(kind, 11, false);
	draw();
}

function boxAt(event)
{
	const bounds = graph.getBoundingClientRect(), x = event.clientX - bounds.left;
	const row = state.rows[Math.floor((event.clientY - bounds.top + graph.scrollTop) / ROW_HEIGHT)];
	return row?.find(item => x >= item.x && x < item.x + item.width)?.box;
}

function showTooltip(event)
{
	const box = boxAt(event);
	tooltip.hidden = !box;
	canvas.style.cursor = box ? 'pointer' : '';
	if (!box)
		return;
	tooltip.firstChild.textContent = nameOf(box.id);
	tooltip.lastChild.textContent = (box.description ??= describe(box)).join('\n');
	const below = event.clientY + 18, fits = below + tooltip.offsetHeight < innerHeight;
	tooltip.style.left =
	    `${Math.max(Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 4), 0)}px`;
	tooltip.style.top = `${fits ? below : event.clientY - tooltip.offsetHeight - 6}px`;
}

function backOut()
{
	if (state.zoomed !== state.root)
		return zoomTo(state.root);
	element('search').value = '';
	element('search').oninput();
}

const GRAPH_KEYS = {
	ArrowUp : () => moveFocus(-1, 0),
	ArrowDown : () => moveFocus(1, 0),
	ArrowLeft : () => moveFocus(0, -1),
	ArrowRight : () => moveFocus(0, 1),
	Enter : () => zoomTo(state.focused || state.zoomed),
};
const PAGE_KEYS = {
	Escape : backOut,
	'/' : () => element('search').select(),
	i : () => element('invert').click(),
	d : () => element('theme').click(),
	'?' : () => element('help').click(),
};

function actionFor({key, target, ctrlKey, altKey, metaKey})
{
	if (ctrlKey || altKey || metaKey || element('keys').open || target.tagName === 'SELECT')
		return null;
	if (target === element('search'))
		return key === 'Enter' || key === 'Escape' ? () => graph.focus() : null;
	return PAGE_KEYS[key] ||
	       (target.tagName === 'BUTTON' && key === 'Enter' ? null : GRAPH_KEYS[key]);
}

document.onkeydown = event => {
	const action = actionFor(event);
	if (action) {
		event.preventDefault();
		action();
	}
};
element('event').onchange = () => {
	listThreads();
	rebuild();
};
element('thread').onchange = rebuild;
element('invert').onclick = () => {
	element('invert').setAttribute('aria-pressed', state.inverted = !state.inverted);
	rebuild();
};
element('theme').onclick = () => {
	state.dark = !state.dark;
	applyTheme();
};
element('search').oninput = () => {
	search();
	draw();
};
element('reset').onclick = () => zoomTo(state.root);
element('help').onclick = () => element('keys').showModal();
canvas.onclick = event => boxAt(event) && zoomTo(boxAt(event));
canvas.onmousemove = showTooltip;
canvas.onmouseleave = () => tooltip.hidden = true;
graph.onscroll = draw;
graph.onfocus = () => focusOn(state.focused || state.zoomed);
window.onresize = layOut;

listEvents();
listThreads();
rebuild();
applyTheme();
graph.focus();
