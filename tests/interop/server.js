// BurnSim on node-opcua, sharing no code with the simulator. Takes its options as one JSON argument.
// Prints "READY endpoint" once it listens, and its own counts as JSON when its standard input closes.
const ua = require("node-opcua");

const { port, folder, secure, period, password } = JSON.parse(process.argv[2]);
const PATIENCE = 3;
const tags = { Humming: 0, FuelSetpoint: 0, Sequence: 0, Ack: 0, Heartbeat: 0, Permit: true };
const types = { Humming: "Double", FuelSetpoint: "Float", Sequence: "UInt16", Ack: "UInt16", Heartbeat: "Int16", Permit: "Boolean" };
const counts = { steps: 0, fatal: 0, writes: 0, highestFuel: 0 };
let stillTicks = Infinity;

function step() {
  let notch = Math.round(tags.FuelSetpoint * 20);
  if (period && stillTicks++ >= PATIENCE) notch += notch <= 8 ? 1 : -1;
  const fuel = (tags.FuelSetpoint = notch / 20);
  tags.Humming = Math.max(2 * fuel * tags.Humming, fuel / 5);
  tags.Ack = tags.Sequence;
  counts.steps++;
  counts.fatal += 4 * fuel ** 2 - ((tags.Humming - fuel / 5) / 5) ** 2 < -1;
  counts.highestFuel = Math.max(counts.highestFuel, fuel);
}

function write(name, variant) {
  const changed = tags[name] !== variant.value;
  tags[name] = variant.value;
  counts.writes++;
  if (changed && name === "Heartbeat") stillTicks = 0;
  if (changed && name === "Sequence" && !period) step();
  return ua.StatusCodes.Good;
}

async function main() {
  const store = (name) => new ua.OPCUACertificateManager({ rootFolder: `${folder}/${name}`, automaticallyAcceptUnknownCertificate: false });
  const server = new ua.OPCUAServer({
    port,
    host: "127.0.0.1",
    hostname: "127.0.0.1",
    serverCertificateManager: store("pki"),
    userCertificateManager: store("users"),
    securityModes: [secure ? ua.MessageSecurityMode.SignAndEncrypt : ua.MessageSecurityMode.None],
    securityPolicies: secure
      ? [ua.SecurityPolicy.Basic256Sha256, ua.SecurityPolicy.Aes128_Sha256_RsaOaep, ua.SecurityPolicy.Aes256_Sha256_RsaPss]
      : [ua.SecurityPolicy.None],
    allowAnonymous: !secure,
    userManager: { isValidUser: (user, given) => user === "gateway" && given === password },
  });
  await server.initialize();
  const space = server.engine.addressSpace;
  const namespace = space.registerNamespace("urn:burnsim");
  const turbine = namespace.addObject({ organizedBy: space.rootFolder.objects, browseName: "Turbine" });
  for (const [name, dataType] of Object.entries(types)) {
    const value = { get: () => new ua.Variant({ dataType, value: tags[name] }) };
    const writable = ["FuelSetpoint", "Sequence", "Heartbeat"].includes(name);
    if (writable) value.set = (variant) => write(name, variant);
    const accessLevel = writable ? "CurrentRead | CurrentWrite" : "CurrentRead";
    const options = { componentOf: turbine, browseName: name, nodeId: `s=${name}`, dataType, value, accessLevel, userAccessLevel: accessLevel, minimumSamplingInterval: 1000 };
    if (name === "Humming") {
      namespace.addAnalogDataItem({ ...options, engineeringUnitsRange: { low: 0, high: 8 }, engineeringUnits: ua.standardUnits.bar });
    } else {
      namespace.addVariable(options);
    }
  }
  await server.start();
  if (period) setInterval(step, period * 1000);
  console.log(`READY opc.tcp://127.0.0.1:${port}`);
  process.stdin.resume().on("end", () => {
    console.log(JSON.stringify(counts));
    process.exit(0);
  });
}

main();
