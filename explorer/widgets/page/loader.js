// Links the page's modules, which arrive as text in MODULES, each after those that it imports.
const addresses = new Map();
for (const [name, source] of MODULES) {
  const linked = source.replace(/from "\.\/([\w-]+\.js)"/g, (_, file) => `from "${addresses.get(file)}"`);
  addresses.set(name, URL.createObjectURL(new Blob([linked], { type: "text/javascript" })));
}
const entry = await import(addresses.get(ENTRY));
for (const address of addresses.values()) URL.revokeObjectURL(address);
export default entry.default;
