// Builds and encodes a list for each request, which keeps the collector busy.
const server = require("http").createServer((request, response) => {
  const items = Array.from({ length: 20000 }, (_, id) => ({ id, name: "item " + id, tags: ["a", String(id)] }));
  response.end(String(JSON.stringify(items).length));
});
server.listen(0, "127.0.0.1", () => console.log("127.0.0.1:" + server.address().port));
process.stdin.on("end", () => process.exit(0)).resume();
