export { callThroughApiServer, canaryUrl, probe } from './canary.ts';
export { applyPause, type DesiredRegistration, readRegistration, register, unregister } from './configurations.ts';
export {
  type AdmissionRoute,
  admissionRoutes,
  type Configuration,
  configurationKinds,
  configurationName,
  registrationPermissions,
  wakeName,
} from './resources.ts';
export { registerWake } from './wake.ts';
