import { render } from "preact";
import { App } from "./shell/App";
import "uplot/dist/uPlot.min.css";
import "./styles/theme.css";
import "./styles/layout.css";
import "./styles/controls.css";
import "./styles/forms.css";
import "./styles/data.css";
import "./styles/verdicts.css";

render(<App />, document.getElementById("console") as HTMLElement);
