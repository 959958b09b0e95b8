"""Node's watcher and Vite's hot reload, inside the sandbox, while the person edits outside."""
import shutil

from support.escrow import ROOT
from support.inotify import Events

MODULES = ROOT / "build/clients/node_modules"
NODE = shutil.which("node")

WATCH = """
require('fs').watch('src', (kind, name) => console.log(kind, 'src/' + name));
console.log('ready');
"""

# Does what a page does: loads the module, listens on Vite's socket, and loads it again after an update.
DEV_SERVER = """
const {createServer} = await import(process.argv[1] + '/vite/dist/node/index.js');
const server = await createServer({logLevel: 'silent', cacheDir: '/tmp/vite', server: {host: '127.0.0.1'}});
await server.listen();
const url = 'http://127.0.0.1:5173/src/main.js';
const load = async () => (await (await fetch(url)).text()).match(/text-\\w+/)[0];
await load();
const {default: WebSocket} = await import(process.argv[1] + '/ws/wrapper.mjs');
const socket = new WebSocket('ws://127.0.0.1:5173', 'vite-hmr');
socket.on('message', async data => {
  const {type} = JSON.parse(data);
  // Vite's watcher drops a second change of a file within 50 ms.
  await new Promise(resolve => setTimeout(resolve, 100));
  console.log(type == 'connected' ? 'ready' : `${type} ${await load()}`);
});
server.watcher.on('all', (kind, path) => console.log(kind, path.split('/').pop()));
"""


def test_nodes_watcher_hears_each_kind_of_change(escrow):
    escrow.host("mkdir src; echo one > src/a; echo one > src/b; echo one > src/c")
    events = Events(escrow.start("run", "--", NODE, "-e", WATCH))
    for script, event in [("echo new > src/new", "rename src/new"), ("echo two >> src/a", "change src/a"),
                          ("echo two > tmp; mv tmp src/b", "rename src/b"), ("rm src/c", "rename src/c")]:
        escrow.host(script)
        events.until(event)


def test_vite_reloads_a_module_after_an_edit_a_save_by_rename_and_a_discard(escrow):
    (escrow.workspace / "src").mkdir()
    (escrow.workspace / "src/main.js").write_text("console.log('text-one'); import.meta.hot.accept();\n")
    events = Events(escrow.start("run", f"--read={MODULES}", "--", NODE, "--input-type=module", "-e",
                                 DEV_SERVER, MODULES))
    escrow.host("sed s/one/two/ src/main.js > ../edited; cat ../edited > src/main.js")
    events.until("update text-two")
    escrow.host("vim -esN -u NONE -c 'set backupcopy=no backupskip=' -c s/two/three/ -c wq src/main.js")
    events.until("update text-three")
    escrow("exec", "--", "sed", "-i", "s/three/agent/", "src/main.js")
    events.until("update text-agent")
    escrow.host("touch src/new.js")
    events.until("add new.js")
    escrow("discard")
    events.until("update text-three")
    escrow.host("rm src/new.js")
    events.until("unlink new.js")
